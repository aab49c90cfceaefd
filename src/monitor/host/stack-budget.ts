import { performance } from 'node:perf_hooks';
import { now } from '../clock.ts';

// A stack costs about 10 µs, so these spend about 1% of a busy loop's time and 15% of the time that it is idle.
const STACKS_PER_MS = 1;
const STACKS_PER_IDLE_MS = 15;
const MAX_SAVED = 4000;
const KINDS_OF_REQUEST = 256;
/** A kind of request that has not been traced for this long goes ahead of the common ones. */
const RARE_AFTER_MS = 250;
const WANTED_FOR_MS = 60_000;
const { nodeTiming } = performance;

/** Sorts requests by their path, less the segments with digits, before any router has seen them. Only the number is kept. */
export function kindOfRequest(target: string): number {
  let [hash, segment, hasDigit] = [0, 0, false];
  for (let index = 0, end = Math.min(target.length, 100); index < end; index++) {
    const code = target.charCodeAt(index);
    if (code === 0x3f) break;
    if (code === 0x2f) {
      if (!hasDigit) hash = (Math.imul(hash, 31) + segment) | 0;
      segment = 0;
      hasDigit = false;
    }
    hasDigit ||= code >= 0x30 && code <= 0x39;
    segment = (Math.imul(segment, 33) + code) | 0;
  }
  return (Math.imul(hash, 31) + (hasDigit ? 0 : segment)) & (KINDS_OF_REQUEST - 1);
}

/** Decides which work may capture stacks. A request is traced from start to end, or not at all. */
export class StackBudget {
  #forRequests = MAX_SAVED;
  #forOtherWork = MAX_SAVED;
  #refilledAt = now();
  #idleMs = nodeTiming.idleTime;
  readonly #tracedAt = new Float64Array(KINDS_OF_REQUEST);
  readonly #wantedUntil = new Float64Array(KINDS_OF_REQUEST);

  refill(at: number): void {
    const idleMs = nodeTiming.idleTime;
    const earned = (at - this.#refilledAt) * STACKS_PER_MS + (idleMs - this.#idleMs) * STACKS_PER_IDLE_MS;
    this.#forRequests = Math.min(MAX_SAVED, this.#forRequests + earned);
    this.#forOtherWork = Math.min(MAX_SAVED, this.#forOtherWork + earned / 2);
    this.#refilledAt = at;
    this.#idleMs = idleMs;
  }

  tracesRequest(kind: number, at: number): boolean {
    const isRare = at - (this.#tracedAt[kind] as number) > RARE_AFTER_MS;
    const isWanted = at < (this.#wantedUntil[kind] as number);
    const floor = isWanted ? (isRare ? -MAX_SAVED : MAX_SAVED / 4) : isRare ? 0 : MAX_SAVED / 2;
    if (this.#forRequests <= floor) return false;
    this.#tracedAt[kind] = at;
    return true;
  }

  /** Puts first a kind of request that has stalled the loop. */
  want(kind: number, at: number): void {
    this.#wantedUntil[kind] = at + WANTED_FOR_MS;
  }

  takeForRequest(): boolean {
    if (this.#forRequests <= -2 * MAX_SAVED) return false;
    this.#forRequests--;
    return true;
  }

  /** Half is kept for work that is likely to be the application's, as against a server's own upkeep of its sockets. */
  takeForOtherWork(isLikelyOwn: boolean): boolean {
    if (this.#forOtherWork <= (isLikelyOwn ? 0 : MAX_SAVED / 2)) return false;
    this.#forOtherWork--;
    return true;
  }
}
