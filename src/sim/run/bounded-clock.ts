import { type Deadline, ExactClock } from '../loop/clock.ts';
import { DEFAULT_STALL_MS } from '../loop/loop.ts';
import type { Scheduler } from '../loop/scheduler.ts';

/** The share of idle time that becomes available for making I/O late. */
const REFILL = 0.1;

/**
 * Bounds the time that passes while I/O is kept waiting. Without this a fast interval would let every step of a long
 * job take the greatest latency, and a generous timeout would fire for no fault of the code.
 */
export class BoundedClock extends ExactClock {
  readonly #capacityMs: number;
  readonly #isIoInFlight: () => boolean;
  #leftMs: number;

  constructor(maxLatencyMs: number, scheduler: Scheduler, isIoInFlight: () => boolean) {
    super(Math.min(DEFAULT_STALL_MS, Math.floor(maxLatencyMs)), scheduler);
    this.#capacityMs = this.#leftMs = maxLatencyMs;
    this.#isIoInFlight = isIoInFlight;
  }

  override leastWaitFor(deadline: Deadline): number {
    const waitMs = super.leastWaitFor(deadline);
    return waitMs > this.#leftMs ? Infinity : waitMs;
  }

  override sleepUntil(deadline: Deadline): void {
    const from = this.now;
    super.sleepUntil(deadline);
    const change = (this.now - from) * (this.#isIoInFlight() ? -1 : REFILL);
    this.#leftMs = Math.max(0, Math.min(this.#capacityMs, this.#leftMs + change));
  }
}
