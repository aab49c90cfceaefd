import { type Deadline, ExactClock, type Moment } from '../loop/clock.ts';
import { DEFAULT_STALL_MS, type Loop } from '../loop/loop.ts';

/** The share of idle time that becomes available for making I/O late. */
const REFILL = 0.1;

/**
 * Bounds the time that passes while I/O is kept waiting. Without this a fast interval would let every step of a long
 * job take the greatest latency, and a generous timeout would fire for no fault of the code.
 */
export class BoundedClock extends ExactClock {
  readonly #capacityMs: number;
  readonly #loop: Loop;
  #leftMs: number;

  constructor(loop: Loop, maxLatencyMs: number) {
    super(Math.min(DEFAULT_STALL_MS, maxLatencyMs), loop.scheduler);
    this.#capacityMs = this.#leftMs = maxLatencyMs;
    this.#loop = loop;
  }

  /** A stall changes no order when one timer is all that the loop has to do. */
  override readForPass(first: Deadline, timerCount: number): Moment {
    const { poll, mayBlock, immediates } = this.#loop;
    const isAlone = timerCount === 1 && poll.isQuiet && mayBlock && immediates.queue.length === 0;
    return isAlone ? this.read() : super.readForPass(first, timerCount);
  }

  override leastWaitFor(deadline: Deadline): number {
    const waitMs = super.leastWaitFor(deadline);
    return waitMs > this.#leftMs ? Infinity : waitMs;
  }

  override sleepUntil(deadline: Deadline): void {
    const from = this.now;
    super.sleepUntil(deadline);
    const change = (this.now - from) * (this.#loop.poll.isQuiet ? REFILL : -1);
    this.#leftMs = Math.max(0, Math.min(this.#capacityMs, this.#leftMs + change));
  }
}
