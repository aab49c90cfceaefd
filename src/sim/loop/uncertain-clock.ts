import { Bounds } from './bounds.ts';
import { type Clock, type Deadline, GLANCE_MS, type Moment, TURN_MS } from './clock.ts';
import type { Loop } from './loop.ts';
import { answer } from './scheduler.ts';
import type { Timer } from './timers.ts';

export const MAX_READINGS = 72;
/** Poll's timeout is in whole milliseconds, so each sleep may end up to one late. */
const OVERSLEEP_MS = 1;
const LONG_CHAIN = 2000;
const SLOW_TURN_MS = 0.05;
const ORIGIN: Moment = 0;
const YES = answer('yes', 1);
const NO = answer('no', 2);

interface Reading {
  slot: number;
  /** The time that the program was shown. */
  readonly shownMs: number;
  /** The latest that it can have been without any stall. */
  readonly ceilingMs: number;
}

/**
 * A clock that does not decide when each millisecond passes. It keeps the bounds between its readings, and asks the
 * scheduler only when a comparison could go either way. So a search has one branch for each outcome, rather than one
 * for each place where a millisecond could have passed.
 */
export class UncertainClock implements Clock {
  now = 0;
  readonly stallMs: number;
  /** With more timers pending than it can track, it falls back on the time shown. */
  hasGivenUp = false;
  glanceCount = 0;
  /** Runs before each reading, to account for time that the program has used. */
  catchUp?: () => void;
  readonly #loop: Loop;
  readonly #bounds = new Bounds(MAX_READINGS);
  readonly #readings: Reading[];
  #latest = ORIGIN;
  /** When the loop last woke. Since then it has worked for `#awakeMs` at most, and stalled. */
  #woke: Deadline = { since: ORIGIN, ms: 0 };
  #awakeMs = 0;
  #ceilingMs = 0;
  /** Time that has surely passed since the latest reading. */
  #spentMs = 0;
  #collectAt = 8;
  #turnsAwake = 0;

  constructor(loop: Loop, stallMs: number) {
    this.#loop = loop;
    this.stallMs = stallMs;
    this.#readings = [{ slot: this.#bounds.add(), shownMs: 0, ceilingMs: 0 }];
  }

  spend(ms: number, atMostMs = ms): void {
    this.now += ms;
    this.#spentMs += ms;
    this.#awakeMs += atMostMs;
    this.#ceilingMs += atMostMs;
  }

  /** Shows time that has probably passed, without ruling out that it has not. */
  suppose(ms: number): void {
    this.now += ms;
  }

  glance(): number {
    this.catchUp?.();
    this.glanceCount++;
    this.spend(GLANCE_MS);
    return this.now;
  }

  turn(): void {
    // A long chain is shown as slow as it could be, so that one that waits for a timer ends soon.
    const slackMs = ++this.#turnsAwake > LONG_CHAIN ? SLOW_TURN_MS : 0;
    this.spend(TURN_MS / 2, TURN_MS * 5 + slackMs);
    this.suppose(slackMs);
  }

  read(): Moment {
    this.catchUp?.();
    if (!this.hasGivenUp && this.#bounds.slots.length >= this.#collectAt) this.#collect();
    const reading = { slot: -1, shownMs: Math.floor(this.now), ceilingMs: this.#ceilingMs };
    const previous = this.#latest;
    this.#latest = this.#readings.push(reading) - 1;
    if (this.hasGivenUp) return this.#latest;
    reading.slot = this.#bounds.add();
    // A wait of n ms on `Date`, whose milliseconds begin elsewhere, spans only n - 1 of these for sure.
    const wholeMs = Math.max(0, Math.floor(this.#spentMs - 0.01));
    this.#spentMs = wholeMs > 0 ? 0 : this.#spentMs;
    this.#limit(previous, this.#latest, -wholeMs);
    this.#limit(this.#latest, this.#woke.since, this.#mostSinceWaking);
    this.#limit(this.#latest, ORIGIN, Math.round(this.#ceilingMs) + this.stallMs);
    return this.#latest;
  }

  get #mostSinceWaking(): number {
    return this.#woke.ms + Math.round(this.#awakeMs) + this.stallMs;
  }

  readForPass(first: Deadline): Moment {
    const isFarOff = !this.hasGivenUp && this.#most(this.#woke.since, first.since) + this.#mostSinceWaking < first.ms;
    return isFarOff ? this.#latest : this.read();
  }

  hasElapsed(since: Moment, ms: number, at: Moment): boolean {
    const dueMs = this.timeOf({ since, ms });
    const isLikely = this.#readings[at]!.shownMs >= dueMs;
    const hasElapsed = this.#decide(since, at, -ms, isLikely, () => this.#askIfDue({ since, ms }));
    if (hasElapsed) this.now = Math.max(this.now, dueMs);
    return hasElapsed;
  }

  isBefore(a: Deadline, b: Deadline, winsTie: boolean): boolean {
    const most = b.ms - a.ms - (winsTie ? 0 : 1);
    const isLikely = this.#readings[a.since]!.shownMs - this.#readings[b.since]!.shownMs <= most;
    const question = () => `does ${this.#name(a)} fall due before ${this.#name(b)}, given the time between the calls?`;
    return this.#decide(a.since, b.since, most, isLikely, question);
  }

  timeOf({ since, ms }: Deadline): number {
    return this.#readings[since]!.shownMs + ms;
  }

  leastWaitFor(deadline: Deadline): number {
    if (this.hasGivenUp) return this.timeOf(deadline) - this.now;
    return deadline.ms - this.#most(this.read(), deadline.since);
  }

  sleepUntil(deadline: Deadline): void {
    const { since, ms } = deadline;
    const before = this.read();
    this.now = Math.max(this.now, this.timeOf(deadline));
    if (this.hasGivenUp || this.#most(since, before) <= -ms) return;
    this.#ceilingMs = Math.max(this.#ceilingMs, this.#readings[since]!.ceilingMs + ms + OVERSLEEP_MS);
    this.#woke = { since, ms };
    this.#awakeMs = this.#spentMs = this.#turnsAwake = 0;
    this.#limit(since, this.read(), -ms);
  }

  sleepBetween(earliest: number, latest: number, timer: Deadline | undefined): void {
    const atMostMs = Math.max(0, latest - this.now);
    this.spend(Math.max(0, earliest - this.now), atMostMs);
    if (atMostMs <= this.stallMs) return;
    const woke = this.read();
    if (timer) this.#limit(woke, timer.since, timer.ms + this.stallMs);
    this.#woke = { since: woke, ms: 0 };
    this.#awakeMs = 0;
  }

  /** Everything that later answers depend on, for telling states apart. Without timers that is little. */
  describe(): string {
    if (this.hasGivenUp) return String(this.now);
    const moments = this.#liveMoments();
    const shift = (moment: Moment) => (moment === ORIGIN ? Math.round(this.#ceilingMs) : 0);
    const rows = moments.map((a) => moments.map((b) => this.#most(a, b) + shift(a) - shift(b)).join());
    const ceilings = moments.slice(3).map((moment) => Math.round(this.#ceilingMs - this.#readings[moment]!.ceilingMs));
    return [this.#mostSinceWaking, Math.floor(this.#spentMs), this.#loop.timers.describe(), ceilings, rows].join('|');
  }

  /** Whether `a - b <= most`. */
  #decide(a: Moment, b: Moment, most: number, isLikely: boolean, question: () => string): boolean {
    if (this.hasGivenUp) return isLikely;
    if (this.#most(a, b) <= most) return true;
    if (this.#most(b, a) < -most) return false;
    const alternatives = isLikely ? [YES, NO] : [NO, YES];
    const holds =
      alternatives[this.#loop.scheduler!.choose({ kind: 'clock', alternatives, question: question() })] === YES;
    if (holds) this.#limit(a, b, most);
    else this.#limit(b, a, -most - 1);
    return holds;
  }

  #askIfDue(deadline: Deadline): string {
    if (this.#loop.iteration === 0) return `did ${deadline.ms} ms pass before the loop started?`;
    if (deadline.since === this.#loop.timers.rearmed?.since) return 'did 1 ms pass since the last timers phase?';
    return `was ${this.#name(deadline)} due when this timers phase began?`;
  }

  #name({ since, ms }: Deadline): string {
    let found: Timer | undefined;
    for (const timer of this.#loop.timers.pending()) if (timer.since === since) found = timer;
    return found ? this.#loop.nameOf(found) : `a timer of ${ms} ms`;
  }

  #most(a: Moment, b: Moment): number {
    return this.#bounds.most(this.#readings[a]!.slot, this.#readings[b]!.slot);
  }

  #limit(a: Moment, b: Moment, most: number): void {
    if (!this.hasGivenUp) this.#bounds.limit(this.#readings[a]!.slot, this.#readings[b]!.slot, most);
  }

  #liveMoments(): Moment[] {
    return [ORIGIN, this.#woke.since, this.#latest, ...this.#loop.timers.moments()];
  }

  #collect(): void {
    const slots = [...new Set(this.#liveMoments().map((moment) => this.#readings[moment]!.slot))];
    this.#bounds.slots = slots;
    this.#collectAt = Math.min(MAX_READINGS, slots.length + 4);
    this.hasGivenUp = slots.length >= MAX_READINGS;
  }
}
