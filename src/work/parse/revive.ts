import { isYieldDue, yieldIfDue } from '../budget.ts';

export type Reviver = (this: Record<string, unknown>, key: string, value: unknown) => unknown;

type Holder = Record<string, unknown>;
type Visit = { holder: Holder; key: string; value: unknown; keys: string[] | undefined; length: number; next: number };

const CALLS_BETWEEN_CLOCK_READS = 16;

function visit(holder: Holder, key: string): Visit {
  const value = holder[key];
  if (Array.isArray(value)) return { holder, key, value, keys: undefined, length: value.length, next: 0 };
  const keys = Object(value) === value ? Object.keys(value as object) : undefined;
  return { holder, key, value, keys, length: keys?.length ?? 0, next: 0 };
}

/** Calls a reviver as `JSON.parse` does, children first, with a stack of its own so that it can pause. */
export async function revive(parsed: unknown, reviver: Reviver, signal: AbortSignal | undefined): Promise<unknown> {
  const ancestors: Visit[] = [];
  let current = visit({ '': parsed }, '');
  for (let calls = 1; ; calls++) {
    while (current.next < current.length) {
      const index = current.next++;
      ancestors.push(current);
      current = visit(current.value as Holder, current.keys?.[index] ?? String(index));
    }
    const { holder, key } = current;
    const value = reviver.call(holder, key, current.value);
    const parent = ancestors.pop();
    if (!parent) return value;
    if (value === undefined) Reflect.deleteProperty(holder, key);
    else Reflect.defineProperty(holder, key, { value, writable: true, enumerable: true, configurable: true });
    current = parent;
    if (calls % CALLS_BETWEEN_CLOCK_READS === 0 && isYieldDue()) await yieldIfDue({ signal });
  }
}
