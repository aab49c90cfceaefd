import { crc32 } from 'node:zlib';
import type { Operation } from '../loop/operation.ts';
import { mix } from '../loop/scheduler.ts';

const MAX_MARKS = 32;
const MAX_KNOWN_LABELS = 1000;
const knownLabels = new Map<string, number>();

/** Numbers in a label, such as a port or a delay that depends on the date, may differ between processes. */
export function hashLabel(label: string): number {
  let hash = knownLabels.get(label);
  if (hash === undefined) {
    if (knownLabels.size === MAX_KNOWN_LABELS) knownLabels.clear();
    knownLabels.set(label, (hash = crc32(label.replaceAll(/\d+/g, '')) >>> 2));
  }
  return hash;
}

/** How many callbacks lie between two marks of a trail of this length. */
export const strideOf = (length: number): number => 2 ** Math.max(0, Math.floor(Math.log2(length / MAX_MARKS)) + 1);

/** A short digest of the callbacks of a run, from which a replay can tell where it went another way. */
export class Trail {
  length = 0;
  marks: number[] = [];
  #hash = 0;
  #stride = 1;

  /** Seven bits of a hash of everything so far. */
  get mark(): number {
    return this.#hash & 0x7f;
  }

  add({ kind, label }: Operation): void {
    this.#hash = mix(this.#hash, hashLabel(kind === 'timer' ? kind : label));
    if (++this.length % this.#stride !== 0 || this.marks.push(this.mark) < MAX_MARKS) return;
    this.marks = this.marks.filter((_, index) => index % 2 === 1);
    this.#stride *= 2;
  }
}
