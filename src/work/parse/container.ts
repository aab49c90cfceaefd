import { tooLarge } from '../errors.ts';
import { MAX_ARRAY_ITEMS, MAX_OBJECT_KEYS } from '../limits.ts';

type Members = Record<string, unknown>;

/** `concat` takes its arguments on the stack. */
const MAX_PARTS = 16_384;

/** Sets a member as `JSON.parse` does: `__proto__` is a key like any other, and no inherited setter runs. */
function define(object: Members, key: string, value: unknown): void {
  if (!(key in Object.prototype)) object[key] = value;
  else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

/** An array or object that spans slices, and is put together from single members and runs of them. */
export class Container {
  readonly isArray: boolean;
  /** The key of the member being read. */
  key = '';
  private size = 0;
  private items: unknown[] | undefined;
  /** Joined once at the end: a growing array would be copied again and again, each time in one stall. */
  private earlierItems: unknown[][] | undefined;
  private members: Members | undefined;

  constructor(isArray: boolean) {
    this.isArray = isArray;
  }

  add(value: unknown): void {
    if (!this.isArray) define((this.members ??= {}), this.key, value);
    else if (this.items) this.items.push(value);
    else this.items = [value];
    this.count(1);
  }

  addRun(run: unknown): void {
    if (this.isArray) this.addItems(run as unknown[]);
    else this.addMembers(run as Members);
  }

  finish(): unknown {
    if (!this.isArray) return this.members ?? {};
    return this.earlierItems ? this.joinItems() : (this.items ?? []);
  }

  private addItems(items: unknown[]): void {
    if (this.earlierItems?.length === MAX_PARTS) this.earlierItems = [this.joinItems()];
    else if (this.items) (this.earlierItems ??= []).push(this.items);
    this.items = items;
    this.count(items.length);
  }

  private joinItems(): unknown[] {
    return ([] as unknown[]).concat(...(this.earlierItems ?? []), this.items);
  }

  private addMembers(run: Members): void {
    if (!this.members) {
      this.members = run;
      return;
    }
    const keys = Object.keys(run);
    for (const key of keys) define(this.members, key, run[key]);
    this.count(keys.length);
  }

  private count(added: number): void {
    this.size += added;
    if (this.size <= (this.isArray ? MAX_ARRAY_ITEMS : MAX_OBJECT_KEYS)) return;
    const what = this.isArray
      ? `An array has over ${MAX_ARRAY_ITEMS} items`
      : `An object has over ${MAX_OBJECT_KEYS} keys`;
    throw tooLarge(`${what}, more than V8 holds safely. Send it as records and read them with readRecords().`);
  }
}
