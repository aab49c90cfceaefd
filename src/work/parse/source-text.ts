import { isYieldDue, yieldIfDue } from '../budget.ts';

type Holder = Record<string, unknown>;

/** A value as it was parsed: a primitive with its source text, or a container with the records of its members. */
export class ParseRecord {
  readonly value: unknown;
  readonly source: string | undefined;
  members: Record<string, ParseRecord | undefined> | undefined;

  constructor(value: unknown, source?: string) {
    this.value = value;
    this.source = source;
  }
}

/** A reviver for native `JSON.parse`, which puts a record in place of each primitive. */
export const keepSource = (_key: string, value: unknown, context?: { source?: string }): unknown =>
  context?.source === undefined ? value : new ParseRecord(value, context.source);

const NATIVE_GIVES_SOURCE = JSON.parse('0', keepSource) instanceof ParseRecord;
const TWO_PLAIN_PARAMETERS = /^[\w$\s]*\([\w$\s]*(?:,[\w$\s]*)?\)/;
const MEMBERS_BETWEEN_CLOCK_READS = 256;

/** Keeping the source is slow, so it is left out for a reviver that has no way to reach its third argument. */
export function needsSource(reviver: (...args: never[]) => unknown): boolean {
  if (!NATIVE_GIVES_SOURCE) return false;
  const code = Function.prototype.toString.call(reviver);
  return !TWO_PLAIN_PARAMETERS.test(code) || /arguments|\[native code\]/.test(code);
}

/** Puts the primitives back in place of their records, where a reviver can see them, and returns the root's record. */
export async function takeRecords(parsed: unknown, signal: AbortSignal | undefined): Promise<ParseRecord> {
  if (parsed instanceof ParseRecord) return parsed;
  const root = new ParseRecord(parsed);
  const containers = [root];
  let count = 0;
  for (let record = containers.pop(); record; record = containers.pop()) {
    const holder = record.value as Holder;
    const isArray = Array.isArray(holder);
    const members: Record<string, ParseRecord> = isArray ? [] : Object.create(null);
    record.members = members;
    for (const key of isArray ? holder.keys() : Object.keys(holder)) {
      const member = (holder as Holder)[key];
      if (member instanceof ParseRecord) {
        members[key] = member;
        (holder as Holder)[key] = member.value;
      } else containers.push((members[key] = new ParseRecord(member)));
      if (++count % MEMBERS_BETWEEN_CLOCK_READS === 0 && isYieldDue()) await yieldIfDue({ signal });
    }
  }
  return root;
}
