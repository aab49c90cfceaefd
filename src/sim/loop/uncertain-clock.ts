import { Bounds } from './bounds.ts';
import { type Clock, type Deadline, GLANCE_MS, TURN_MS } from './clock.ts';
import type { Loop } from './loop.ts';
import type { Operation } from './operation.ts';
import { type Alternative, answer, type Choice, chooseDuration } from './scheduler.ts';

export const MAX_TRACKED_TIMERS = 64;
const FIRST_SLOTS = 12;
const MAX_SLOTS = MAX_TRACKED_TIMERS + 8;
/** A run with more readings than this is all but endless, and goes on with the time shown. */
const MAX_READINGS = 500_000;
/** Poll's timeout is in whole milliseconds, so each sleep may end up to one late. */
const OVERSLEEP_MS = 1;
/** The share of idle time that becomes available again for making I/O late. */
const REFILL = 0.1;
const LONG_CHAIN = 2000;
const SLOW_TURN_MS = 0.05;
const YES = answer('yes', 1);
const NO = answer('no', 2);
const LIKELY = [YES, NO];
const UNLIKELY = [NO, YES];

/** How late things may be in a run. */
export interface Lateness {
  /** The longest that the process may be held up, in all. */
  readonly stallMs: number;
  /**
   * The most that late I/O adds to a run, besides a share of its idle time. Without this, every step of a long job
   * could take the greatest latency, and a generous timeout would fire for no fault of the code.
   */
  readonly latencyBudgetMs?: number;
  /** What the program may see on its clocks. Otherwise it is shown the least time that its order of callbacks needs. */
  readonly shows?: { readonly latency: boolean; readonly stalls: boolean };
}

interface Reading {
  readonly slot: number;
  /** Once its era is over it has no slot, and is taken to be the time shown. */
  readonly era: number;
  /** The time that the program was shown. */
  readonly shownMs: number;
  /** The latest that it can have been without any stall. */
  readonly ceilingMs: number;
}

type Due = Deadline<Reading>;

/** The start of the run. It has slot 0 in every era. */
const ORIGIN: Reading = { slot: 0, era: -1, shownMs: 0, ceilingMs: 0 };

/**
 * The model of time for every search. It does not decide when each millisecond passes. It keeps the bounds between its
 * readings, and asks the scheduler only when a comparison could go either way. So a search has one branch for each
 * outcome, rather than one for each place where a millisecond could have passed.
 */
export class UncertainClock implements Clock {
  now = 0;
  readonly stallMs: number;
  glanceCount = 0;
  /** The program itself has looked at the time. */
  wasRead = false;
  /** Runs before each reading, to account for time that the program has used. */
  catchUp?: () => void;
  readonly #loop: Loop;
  readonly #budgetMs: number;
  readonly #shows: Lateness['shows'];
  readonly #bounds = new Bounds(FIRST_SLOTS);
  #skewMs = 0;
  #era = 0;
  #readingCount = 0;
  #latest = ORIGIN;
  /** When the loop last woke. Since then it has worked for `#awakeMs` at most, and stalled. */
  #woke: Due = { since: ORIGIN, ms: 0 };
  #awakeMs = 0;
  #ceilingMs = 0;
  /** Time that has surely passed since the latest reading. */
  #spentMs = 0;
  /** How much of the time shown is lateness. */
  #lateMs = 0;
  /** How far the loop's own work and oversleeping may have put the real time ahead of the time shown. */
  #driftMs = 0;
  #collectAt = 8;
  #turnsAwake = 0;

  constructor(loop: Loop, { stallMs, latencyBudgetMs = Infinity, shows }: Lateness) {
    this.#loop = loop;
    this.stallMs = stallMs;
    this.#budgetMs = latencyBudgetMs;
    this.#shows = shows;
    this.#bounds.add();
  }

  spend(ms: number, atMostMs = ms): void {
    this.#driftMs += atMostMs - ms;
    this.#pass(ms, atMostMs);
  }

  #pass(ms: number, atMostMs: number): void {
    this.now += ms;
    this.#spentMs += ms;
    this.#awakeMs += atMostMs;
    this.#ceilingMs += atMostMs;
  }

  /** Has the program's clocks read this much more from now on. No timer is affected. */
  skewBy(ms: number): void {
    this.#skewMs = ms;
  }

  /** Shows time that has probably passed, without ruling out that it has not. */
  suppose(ms: number): void {
    this.now += ms;
  }

  glance(isStamp = false): number {
    this.catchUp?.();
    this.glanceCount++;
    this.wasRead ||= !isStamp;
    this.spend(GLANCE_MS);
    return this.now + this.#skewMs;
  }

  turn(): void {
    // A long chain is shown as slow as it could be, so that one that waits for a timer ends soon.
    const slackMs = ++this.#turnsAwake > LONG_CHAIN ? SLOW_TURN_MS : 0;
    this.spend(TURN_MS / 2, TURN_MS * 5 + slackMs);
    this.suppose(slackMs);
  }

  read(): Reading {
    this.catchUp?.();
    const shownMs = Math.floor(this.now);
    const ceilingMs = this.#ceilingMs;
    if (++this.#readingCount === MAX_READINGS) this.#endEra('a run was too long to vary all of its timing');
    if (this.#readingCount >= MAX_READINGS) return (this.#latest = { ...ORIGIN, shownMs, ceilingMs });
    if (this.#bounds.slots.length >= this.#collectAt) this.#collect();
    const previous = this.#latest;
    const reading = (this.#latest = { slot: this.#bounds.add(), era: this.#era, shownMs, ceilingMs });
    // A wait of n ms on `Date`, whose milliseconds begin elsewhere, spans only n - 1 of these for sure.
    const wholeMs = Math.max(0, Math.floor(this.#spentMs - 0.01));
    if (wholeMs > 0) this.#spentMs = 0;
    this.#limit(previous, reading, -wholeMs);
    this.#cap(reading, this.#woke.since, this.#mostSinceWaking);
    const budgetedMs = shownMs + Math.round(this.#budgetMs + this.#driftMs - this.#lateMs);
    this.#cap(reading, ORIGIN, Math.max(shownMs, Math.min(Math.round(this.#ceilingMs), budgetedMs) + this.stallMs));
    return reading;
  }

  get #mostSinceWaking(): number {
    return this.#woke.ms + Math.round(this.#awakeMs) + this.stallMs;
  }

  readForPass(first: Due): Reading {
    const isFarOff = this.#most(this.#woke.since, first.since) + this.#mostSinceWaking < first.ms;
    return isFarOff && this.now < this.timeOf(first) ? this.#latest : this.read();
  }

  hasElapsed(since: Reading, ms: number, at: Reading, timer?: Alternative): boolean {
    const dueMs = since.shownMs + ms;
    const isLikely = at.shownMs >= dueMs;
    if (this.#most(at, since) < ms) return false;
    if (this.#most(since, at) > -ms) {
      if (!isLikely && this.#wouldOnlySleep(since, ms, at)) return false;
      const question = this.#askIfDue(since, ms, timer);
      if (!this.#decide(since, at, -ms, isLikely, { question, subject: timer })) return false;
    }
    this.#showLate(dueMs - this.now);
    return true;
  }

  /**
   * With nothing else to do, a timer that is not yet due is slept for, which gives the same order. The opening pass is
   * different: one whole iteration follows it even if the loop has died.
   */
  #wouldOnlySleep(since: Reading, ms: number, at: Reading): boolean {
    const { timers, hasOnlyTimers, hasJustThrown, iteration } = this.#loop;
    if (iteration === 0) return false;
    return hasOnlyTimers && !hasJustThrown && !timers.passAt && this.#most(at, since) <= ms + this.stallMs;
  }

  isBefore(a: Due, b: Due, winsTie: boolean): boolean {
    const most = b.ms - a.ms - (winsTie ? 0 : 1);
    if (this.#most(a.since, b.since) <= most) return true;
    if (this.#most(b.since, a.since) < -most) return false;
    const question = `does ${this.#name(a.head, a.ms)} fall due before ${this.#name(b.head, b.ms)}, given the time between the calls?`;
    const isLikely = a.since.shownMs - b.since.shownMs <= most;
    return this.#decide(a.since, b.since, most, isLikely, { question, subject: a.head, rival: b.head });
  }

  timeOf({ since, ms }: Due): number {
    return since.shownMs + ms;
  }

  leastWaitFor(deadline: Due): number {
    if (this.timeOf(deadline) - this.now > this.#budgetMs + this.stallMs - this.#lateMs) return Infinity;
    return deadline.ms - this.#most(this.read(), deadline.since);
  }

  sleepUntil(deadline: Due): void {
    const { since, ms } = deadline;
    const before = this.read();
    const sleptMs = Math.max(0, this.timeOf(deadline) - this.now);
    const isIdle = this.#loop.poll.isQuiet;
    this.now += sleptMs;
    this.#lateMs = Math.max(0, this.#lateMs + (isIdle ? -REFILL * sleptMs : sleptMs));
    if (this.#most(since, before) <= -ms) return;
    if (isIdle) this.#driftMs += OVERSLEEP_MS;
    this.#ceilingMs = Math.max(this.#ceilingMs, since.ceilingMs + ms + OVERSLEEP_MS);
    this.#woke = { since, ms };
    this.#awakeMs = this.#spentMs = this.#turnsAwake = 0;
    const woke = this.read();
    this.#limit(since, woke, -ms);
    if (this.#shows?.stalls && this.wasRead) this.#showStall(deadline, woke);
  }

  #showStall({ since, head }: Due, woke: Reading): void {
    const shownMs = woke.shownMs - since.shownMs;
    const mostMs = Math.min(this.stallMs, this.#most(woke, since) - shownMs);
    const ms = chooseDuration(this.#loop.scheduler!, mostMs, head);
    if (ms === 0) return;
    this.#limit(since, woke, -shownMs - ms);
    this.#showLate(ms);
  }

  #showLate(ms: number): void {
    if (ms <= 0) return;
    this.now += ms;
    this.#lateMs += ms;
  }

  sleepBetween(earliest: number, latest: number, timer: Due | undefined): void {
    const atMostMs = Math.max(0, latest - this.now);
    this.#pass(Math.max(0, earliest - this.now), atMostMs);
    if (this.#shows?.latency) this.#showLatency(Math.min(latest, timer ? this.timeOf(timer) : Infinity));
    if (atMostMs <= this.stallMs) return;
    const woke = this.read();
    if (timer) this.#limit(woke, timer.since, timer.ms + this.stallMs);
    this.#woke = { since: woke, ms: 0 };
    this.#awakeMs = 0;
  }

  #showLatency(untilMs: number): void {
    const mostMs = Math.floor(Math.min(this.#budgetMs - this.#lateMs, Math.ceil(untilMs - this.now)));
    const ms = chooseDuration(this.#loop.scheduler!, mostMs);
    this.#spentMs += ms;
    this.#showLate(ms);
  }

  /** Everything that later answers depend on, for telling states apart. Without timers that is little. */
  describe(): string {
    if (this.#era > 0) return `${this.now} ${this.#readingCount}`;
    const moments = this.#liveMoments();
    const shift = (moment: Reading) => (moment === ORIGIN ? Math.round(this.#ceilingMs) : 0);
    const rows = moments.map((a) => moments.map((b) => this.#most(a, b) + shift(a) - shift(b)).join());
    const ceilings = moments.slice(3).map(({ ceilingMs }) => Math.round(this.#ceilingMs - ceilingMs));
    return [this.#mostSinceWaking, Math.floor(this.#spentMs), this.#loop.timers.describe(), ceilings, rows].join('|');
  }

  /** Whether `a - b <= most`, where it could be either. */
  #decide(
    a: Reading,
    b: Reading,
    most: number,
    isLikely: boolean,
    about: Omit<Choice, 'kind' | 'alternatives'>,
  ): boolean {
    const alternatives = isLikely ? LIKELY : UNLIKELY;
    const holds = alternatives[this.#loop.scheduler!.choose({ kind: 'clock', alternatives, ...about })] === YES;
    if (holds) this.#limit(a, b, most);
    else this.#limit(b, a, -most - 1);
    return holds;
  }

  #askIfDue(since: Reading, ms: number, timer: Alternative | undefined): string {
    if (this.#loop.iteration === 0) return `did ${ms} ms pass before the loop started?`;
    if (since === this.#loop.timers.rearmed?.since) return 'did 1 ms pass since the last timers phase?';
    return `was ${this.#name(timer, ms)} due when this timers phase began?`;
  }

  #name(timer: Alternative | undefined, ms: number): string {
    return timer ? this.#loop.nameOf(timer as Operation) : `a timer of ${ms} ms`;
  }

  #slotOf({ slot, era }: Reading): number {
    return era === this.#era ? slot : 0;
  }

  /** What `a - b` is beyond the difference between their slots. */
  #offset(a: Reading, b: Reading): number {
    return (a.era === this.#era ? 0 : a.shownMs) - (b.era === this.#era ? 0 : b.shownMs);
  }

  /** The greatest that `a - b` can be. */
  #most(a: Reading, b: Reading): number {
    return this.#bounds.most(this.#slotOf(a), this.#slotOf(b)) + this.#offset(a, b);
  }

  #limit(a: Reading, b: Reading, most: number): void {
    this.#bounds.limit(this.#slotOf(a), this.#slotOf(b), most - this.#offset(a, b));
  }

  /** The same, but where `a` is already known to be later than that, it becomes as early as it can be. */
  #cap(a: Reading, b: Reading, most: number): void {
    this.#limit(a, b, Math.max(most, -this.#most(b, a)));
  }

  #liveMoments(): Reading[] {
    return [ORIGIN, this.#woke.since, this.#latest, ...(this.#loop.timers.moments() as Reading[])];
  }

  /** Frees the slots of readings that can no longer be compared. With very many timers, finding those costs too much. */
  #collect(): void {
    const { count } = this.#loop.timers;
    if (count <= MAX_SLOTS * 4)
      this.#bounds.slots = [...new Set(this.#liveMoments().map((each) => this.#slotOf(each)))];
    if (this.#bounds.slots.length >= MAX_SLOTS - 1)
      this.#endEra(
        `more than ${MAX_TRACKED_TIMERS} timers were pending at once, so not all of their timing was varied`,
      );
    this.#collectAt = Math.min(MAX_SLOTS - 1, this.#bounds.slots.length + 4 + (count >> 3));
  }

  /** Settles every reading so far on the time shown. Later ones are uncertain again. */
  #endEra(why: string): void {
    this.#loop.coverage.bound ??= why;
    this.#era++;
    this.#bounds.slots = [0];
  }
}
