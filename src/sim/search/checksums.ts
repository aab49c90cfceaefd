import { crc32 } from 'node:zlib';
import type { Operation } from '../loop/operation.ts';
import { mix } from '../loop/scheduler.ts';

const MAX_MARKS = 32;
const MAX_KNOWN_CODES = 1000;
const knownCodes = new Map<string, number>();

/** Numbers in a code, such as a port or a delay that depends on the date, may differ between processes. */
export function hashCode(code: string): number {
  let hash = knownCodes.get(code);
  if (hash === undefined) {
    if (knownCodes.size === MAX_KNOWN_CODES) knownCodes.clear();
    knownCodes.set(code, (hash = crc32(code.replaceAll(/\d+/g, '')) >>> 2));
  }
  return hash;
}

/** How many callbacks lie between two marks of a run of this length. */
export const strideOf = (length: number): number => 2 ** Math.max(0, Math.floor(Math.log2(length / MAX_MARKS)) + 1);

/** A short digest of the callbacks of a run, from which a replay can tell where it went another way. */
export class Checksums {
  length = 0;
  marks: number[] = [];
  #hash = 0;
  #stride = 1;

  /** Seven bits of a hash of everything so far. */
  get mark(): number {
    return this.#hash & 0x7f;
  }

  add({ code }: Operation): void {
    this.#hash = mix(this.#hash, hashCode(code));
    if (++this.length % this.#stride !== 0 || this.marks.push(this.mark) < MAX_MARKS) return;
    this.marks = this.marks.filter((_, index) => index % 2 === 1);
    this.#stride *= 2;
  }
}
