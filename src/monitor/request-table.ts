import { routeLabel } from './route-label.ts';

const ENTRIES = 256;
const ENTRY_BYTES = 160;
const [LENGTH, IS_OPEN, IS_NAME, TEXT] = [0, 1, 2, 3];
const MAX_LISTED = 10;

const startOf = (serial: number) => (serial & (ENTRIES - 1)) * ENTRY_BYTES;

export const REQUEST_TABLE_BYTES = 8 + ENTRIES * ENTRY_BYTES;

/** The latest requests, in shared memory, where the watchdog can name them while their thread is stuck. */
export class RequestTable {
  readonly #newest: Float64Array;
  readonly #entries: Buffer;

  constructor(buffer: SharedArrayBuffer, offset: number) {
    this.#newest = new Float64Array(buffer, offset, 1);
    this.#entries = Buffer.from(buffer, offset + 8, ENTRIES * ENTRY_BYTES);
  }

  /** With no method, `target` is a name that is fit to show. Returns the entry's number. */
  add(method: string | null, target: string, isOpen: boolean): number {
    const serial = (this.#newest[0] as number) + 1;
    const start = startOf(serial);
    const entries = this.#entries;
    const [from, limit] = [start + TEXT, start + ENTRY_BYTES];
    entries[start + LENGTH] =
      method === null
        ? entries.write(target, from, limit - from)
        : this.#copy(target, this.#copy(' ', this.#copy(method, from, limit), limit), limit) - from;
    entries[start + IS_OPEN] = Number(isOpen);
    entries[start + IS_NAME] = Number(method === null);
    this.#newest[0] = serial;
    return serial;
  }

  /** Node gives a request's line as one character for each byte. For so few, `write` costs ten times as much. */
  #copy(text: string, from: number, limit: number): number {
    const end = Math.min(limit, from + text.length);
    for (let at = from; at < end; at++) this.#entries[at] = text.charCodeAt(at - from);
    return end;
  }

  holds(serial: number): boolean {
    return serial > 0 && (this.#newest[0] as number) - serial < ENTRIES;
  }

  close(serial: number): void {
    if (this.holds(serial)) this.#entries[startOf(serial) + IS_OPEN] = 0;
  }

  routeOf(serial: number): string | null {
    if (!this.holds(serial)) return null;
    const start = startOf(serial);
    const text = this.#entries.toString('utf8', start + TEXT, start + TEXT + (this.#entries[start + LENGTH] as number));
    return this.#entries[start + IS_NAME] ? text : routeLabel(text);
  }

  /** Newest first. */
  openRoutes(): string[] {
    const routes = new Set<string>();
    for (let serial = this.#newest[0] as number; this.holds(serial) && routes.size < MAX_LISTED; serial--) {
      if (this.#entries[startOf(serial) + IS_OPEN]) routes.add(this.routeOf(serial) as string);
    }
    return [...routes];
  }
}
