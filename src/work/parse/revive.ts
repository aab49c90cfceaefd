import { isYieldDue, yieldIfDue } from '../budget.ts';
import type { ParseRecord } from './source-text.ts';

/** `context` is given where `JSON.parse` gives it, which is from Node 21. */
export type Reviver = (
  this: Record<string, unknown>,
  key: string,
  value: unknown,
  context?: { source?: string },
) => unknown;

type Holder = Record<string, unknown>;
type Visit = {
  holder: Holder;
  key: string;
  value: unknown;
  keys: string[] | undefined;
  length: number;
  next: number;
  record: ParseRecord | undefined;
};

const CALLS_BETWEEN_CLOCK_READS = 16;

function visit(holder: Holder, key: string, parsed: ParseRecord | undefined): Visit {
  const value = holder[key];
  // A value that the reviver has replaced has no source.
  const record = parsed && Object.is(parsed.value, value) ? parsed : undefined;
  if (Array.isArray(value)) return { holder, key, value, keys: undefined, length: value.length, next: 0, record };
  const keys = Object(value) === value ? Object.keys(value as object) : undefined;
  return { holder, key, value, keys, length: keys?.length ?? 0, next: 0, record };
}

/** Calls a reviver as `JSON.parse` does, children first, with a stack of its own so that it can pause. */
export async function revive(
  parsed: unknown,
  root: ParseRecord | undefined,
  reviver: Reviver,
  signal: AbortSignal | undefined,
): Promise<unknown> {
  const ancestors: Visit[] = [];
  let current = visit({ '': parsed }, '', root);
  for (let calls = 1; ; calls++) {
    while (current.next < current.length) {
      const index = current.next++;
      ancestors.push(current);
      const key = current.keys?.[index] ?? String(index);
      current = visit(current.value as Holder, key, current.record?.members?.[key]);
    }
    const { holder, key } = current;
    const source = current.record?.source;
    const value = root
      ? reviver.call(holder, key, current.value, source === undefined ? {} : { source })
      : reviver.call(holder, key, current.value);
    const parent = ancestors.pop();
    if (!parent) return value;
    if (value === undefined) Reflect.deleteProperty(holder, key);
    else Reflect.defineProperty(holder, key, { value, writable: true, enumerable: true, configurable: true });
    current = parent;
    if (calls % CALLS_BETWEEN_CLOCK_READS === 0 && isYieldDue()) await yieldIfDue({ signal });
  }
}
