import { performance } from 'node:perf_hooks';
import { now } from '../clock.ts';

/** Below this rate, the work that the monitor does for each request takes no throughput that a server would miss. */
export const FEW_REQUESTS_PER_MS = 0.2;
/** A rate over less time than this is mostly chance. */
export const RATE_WINDOW_MS = 500;
const { nodeTiming } = performance;

/** Measures how busy this thread has been, from one reading to the next. */
export class LoadMeter {
  readAt = now();
  readonly #requests: { readonly count: number };
  #count: number;
  #idleMs = nodeTiming.idleTime;

  constructor(requests: { readonly count: number }) {
    this.#requests = requests;
    this.#count = requests.count;
  }

  read(at: number): { ms: number; idleMs: number; utilization: number; requestsPerMs: number } {
    const ms = at - this.readAt;
    const idleMs = nodeTiming.idleTime - this.#idleMs;
    const count = this.#requests.count - this.#count;
    this.readAt = at;
    this.#idleMs += idleMs;
    this.#count += count;
    return { ms, idleMs, utilization: 1 - idleMs / ms, requestsPerMs: count / ms };
  }
}
