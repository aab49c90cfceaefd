// Replay strings of format 1 count the choices that this clock offers, so it must never change. Nothing else uses it.
import { type Deadline, ExactClock } from '../loop/clock.ts';
import type { Loop } from '../loop/loop.ts';
import { answer, chooseDuration } from '../loop/scheduler.ts';

type Due = Deadline<number>;

const MAX_STALL_MS = 4;
/** The share of idle time that becomes available for making I/O late. */
const REFILL = 0.1;

const ON_TIME = answer('the loop is on time', 1);
const TIMER_DUE = answer('the loop is held up until the next timer is due', 2);
const STALLED = answer('the loop is held up for a few milliseconds', 3);

/** It always knows the time. Late I/O and stalls together add at most `maxLatencyMs` and a share of the idle time. */
export class Format1Clock extends ExactClock {
  readonly #loop: Loop;
  readonly #capacityMs: number;
  #leftMs: number;
  #stallLeftMs: number;

  constructor(loop: Loop, maxLatencyMs: number) {
    super(Math.min(MAX_STALL_MS, maxLatencyMs));
    this.#loop = loop;
    this.#capacityMs = this.#leftMs = maxLatencyMs;
    this.#stallLeftMs = this.stallMs;
  }

  override readForPass(first: Due, timerCount: number): number {
    const { poll, mayBlock, immediates } = this.#loop;
    const isAlone = timerCount === 1 && poll.isQuiet && mayBlock && immediates.queue.length === 0;
    const from = this.now;
    if (!isAlone && this.#leftMs >= this.stallMs && this.#stallLeftMs > 0) this.#offerStall(first, timerCount);
    this.#leftMs -= this.now - from;
    return this.read();
  }

  #offerStall(first: Due, timerCount: number): void {
    const untilDue = this.timeOf(first) - this.read();
    if (untilDue > this.#stallLeftMs) return;
    const alternatives = [ON_TIME];
    if (untilDue > 0) alternatives.push(TIMER_DUE);
    if (timerCount > 1 && untilDue < this.#stallLeftMs) alternatives.push(STALLED);
    if (alternatives.length === 1) return;
    const chosen = alternatives[this.#loop.scheduler!.choose({ kind: 'clock', alternatives })];
    if (chosen === ON_TIME) return;
    const stall = chosen === TIMER_DUE ? untilDue : this.#stallLeftMs;
    this.now = this.read() + stall;
    this.#stallLeftMs -= stall;
  }

  override leastWaitFor(deadline: Due): number {
    const waitMs = super.leastWaitFor(deadline);
    return waitMs > this.#leftMs ? Infinity : waitMs;
  }

  override sleepUntil(deadline: Due): void {
    const from = this.now;
    this.#advanceTo(this.timeOf(deadline));
    const change = (this.now - from) * (this.#loop.poll.isQuiet ? REFILL : -1);
    this.#leftMs = Math.max(0, Math.min(this.#capacityMs, this.#leftMs + change));
  }

  override sleepBetween(earliest: number, latest = earliest, timer?: Due): void {
    this.#advanceTo(earliest);
    const until = Math.min(latest, timer ? this.timeOf(timer) : Infinity);
    const ms = chooseDuration(this.#loop.scheduler!, Math.floor(Math.min(this.#leftMs, Math.ceil(until - this.now))));
    this.#leftMs -= ms;
    this.#advanceTo(this.now + ms);
  }

  #advanceTo(time: number): void {
    if (time <= this.now) return;
    this.now = time;
    this.#stallLeftMs = this.stallMs;
  }
}
