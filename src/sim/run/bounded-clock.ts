import { IO_KINDS } from '../../model/trace.ts';
import { type Deadline, ExactClock, type Moment } from '../loop/clock.ts';
import type { Latencies } from '../loop/io.ts';
import { DEFAULT_STALL_MS, type Loop, type LoopOptions } from '../loop/loop.ts';
import { answer } from '../loop/scheduler.ts';
import type { MaxLatencies } from './test.ts';

/** The share of idle time that becomes available for making I/O late. */
const REFILL = 0.1;

const taking = (ms: number) => answer(`${ms} ms`, ms);
const NO_TIME = taking(0);
const ONE_MS = taking(1);

/**
 * Bounds the time that late I/O and stalls add to a run. Without this a fast interval would let every step of a long
 * job take the greatest latency, and a generous timeout would fire for no fault of the code.
 */
export class BoundedClock extends ExactClock {
  /** The program has looked at the time, or changed a file and so its time. */
  wasSeen = false;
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
    if (isAlone || this.#leftMs < this.stallMs) return this.read();
    const from = this.now;
    const moment = super.readForPass(first, timerCount);
    this.#leftMs -= this.now - from;
    return moment;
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

  override glance(): number {
    this.wasSeen = true;
    return super.glance();
  }

  /** With `latest`, it is I/O that ends the sleep, and the scheduler says how long that took. */
  override sleepBetween(earliest: number, latest?: number, timer?: Deadline): void {
    super.sleepBetween(earliest);
    if (latest === undefined) return;
    const until = Math.min(latest, timer ? this.timeOf(timer) : Infinity);
    const mostMs = Math.floor(Math.min(this.#leftMs, Math.ceil(until - this.now)));
    if (mostMs < 1) return;
    const alternatives =
      mostMs < 8 ? [NO_TIME, taking(mostMs)] : [NO_TIME, ONE_MS, taking(mostMs >> 2), taking(mostMs)];
    const ms = alternatives[this.#loop.scheduler!.choose({ kind: 'duration', alternatives })]!.key;
    this.#leftMs -= ms;
    super.sleepBetween(this.now + ms);
  }
}

type Lateness = Pick<LoopOptions, 'latencies' | 'createClock'>;
const made = new WeakMap<MaxLatencies, Lateness>();

/** The options of a loop in which I/O may be this late. All the runs of a search share them. */
export function lateness(limits: MaxLatencies): Lateness {
  if (!made.has(limits)) {
    const latencies = Object.fromEntries(
      IO_KINDS.map((kind) => [kind, { minMs: 0, maxMs: limits[kind] }]),
    ) as Latencies;
    const mostMs = Math.max(...Object.values(limits));
    made.set(limits, { latencies, createClock: (loop) => new BoundedClock(loop, mostMs) });
  }
  return made.get(limits)!;
}
