import { LONGEST_SPELL_MS } from '../account/messages.ts';
import { FEW_REQUESTS_PER_MS, type LoadMeter, RATE_WINDOW_MS } from './load-meter.ts';

/** A stack costs 10 to 100 µs. They may take this share of all time, and of idle time while requests are few. */
const SHARE_OF_TIME = 0.004;
const SHARE_OF_IDLE_TIME = 0.15;
const MAX_SAVED_MS = 60;
/** A capture that takes longer was interrupted. */
const LONGEST_CAPTURE_MS = 0.2;
export const KINDS_OF_REQUEST = 256;
/** A kind of request that has not been traced for this long goes ahead of the common ones. */
const RARE_AFTER_MS = 250;

/** Sorts requests by their method and path, less the segments with digits, before any router has seen them. Only the number is kept. */
export function kindOfRequest(method: string | null, target: string): number {
  let [hash, segment, hasDigit] = [method ? method.length + method.charCodeAt(0) * 8 : 0, 0, false];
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
  #forRequestsMs = MAX_SAVED_MS;
  #forOtherWorkMs = MAX_SAVED_MS;
  readonly #load: LoadMeter;
  /** Over about the last `RATE_WINDOW_MS`. */
  #requestsPerMs = 0;
  readonly #tracedAt = new Float64Array(KINDS_OF_REQUEST);
  readonly #wantedUntil = new Float64Array(KINDS_OF_REQUEST);

  /** `load` must count the requests that are not followed too, or a busy server would seem quiet. */
  constructor(load: LoadMeter) {
    this.#load = load;
  }

  refill(at: number): void {
    if (at <= this.#load.readAt) return;
    const { ms, idleMs, requestsPerMs: lately } = this.#load.read(at);
    this.#requestsPerMs = lately + (this.#requestsPerMs - lately) * Math.exp(-ms / RATE_WINDOW_MS);
    const quietness = Math.min(1, FEW_REQUESTS_PER_MS / this.#requestsPerMs) ** 2;
    const earnedMs = ms * SHARE_OF_TIME + idleMs * SHARE_OF_IDLE_TIME * quietness;
    this.#forRequestsMs = Math.min(MAX_SAVED_MS, this.#forRequestsMs + earnedMs);
    this.#forOtherWorkMs = Math.min(MAX_SAVED_MS, this.#forOtherWorkMs + earnedMs);
  }

  tracesRequest(kind: number, at: number): boolean {
    const isRare = at - (this.#tracedAt[kind] as number) > RARE_AFTER_MS;
    const floor = isRare ? (this.wants(kind, at) ? -1 : 0) : 0.5;
    if (this.#forRequestsMs <= floor * MAX_SAVED_MS) return false;
    // Paid in advance, or all the requests that come together would be traced.
    this.#forRequestsMs -= LONGEST_CAPTURE_MS;
    this.#tracedAt[kind] = at;
    return true;
  }

  /** Puts first a kind of request that has stalled the loop. */
  want(kind: number, at: number): void {
    this.#wantedUntil[kind] = at + LONGEST_SPELL_MS;
  }

  wants(kind: number, at: number): boolean {
    return at < (this.#wantedUntil[kind] as number);
  }

  get allowsRequest(): boolean {
    return this.#forRequestsMs > -2 * MAX_SAVED_MS;
  }

  /** Half is kept for work that is likely to be the application's, as against a server's own upkeep of its sockets. */
  allowsOtherWork(isLikelyOwn: boolean): boolean {
    return this.#forOtherWorkMs > (isLikelyOwn ? 0 : MAX_SAVED_MS / 2);
  }

  spend(ms: number, isForRequest: boolean): void {
    if (isForRequest) this.#forRequestsMs -= Math.min(ms, LONGEST_CAPTURE_MS);
    else this.#forOtherWorkMs -= Math.min(ms, LONGEST_CAPTURE_MS);
  }
}
