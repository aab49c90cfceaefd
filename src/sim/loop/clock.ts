import { answer, type Scheduler } from './scheduler.ts';

/** A reading of libuv's whole-millisecond clock. Only the clock that gave it can interpret it. */
export type Moment = number;

export interface Deadline {
  readonly since: Moment;
  readonly ms: number;
}

export interface Clock {
  /** Milliseconds since the run began. */
  readonly now: number;
  /** The longest that the process may be held up for no reason of its own. */
  readonly stallMs: number;
  /** The program itself took this long, or up to `atMostMs`. */
  spend(ms: number, atMostMs?: number): void;
  /** The program looks at the time. That moves it slightly, or a busy-wait would never end. */
  glance(): number;
  /** An iteration that did not sleep. It takes a little time, so that a chain of immediates lets a timer fall due. */
  turn(): void;
  /** Brings `now` up to date with the work that the program has done. */
  catchUp?(): void;
  read(): Moment;
  /** The reading for a timers pass in which `first` is the next timer. */
  readForPass(first: Deadline, timerCount: number): Moment;
  hasElapsed(since: Moment, ms: number, at: Moment): boolean;
  /** Whether `a` comes before `b`. */
  isBefore(a: Deadline, b: Deadline, winsTie: boolean): boolean;
  /** The deadline on the scale of `now`. */
  timeOf(deadline: Deadline): number;
  /** The least time that poll may have to sleep before the deadline counts as passed. */
  leastWaitFor(deadline: Deadline): number;
  sleepUntil(deadline: Deadline): void;
  /** Sleeps until I/O arrives between the two times, and no later than `timer`. */
  sleepBetween(earliest: number, latest: number, timer: Deadline | undefined): void;
}

export const GLANCE_MS = 0.001;
export const TURN_MS = 0.002;

const ON_TIME = answer('the loop is on time', 1);
const TIMER_DUE = answer('the loop is held up until the next timer is due', 2);
const STALLED = answer('the loop is held up for a few milliseconds', 3);

/** A clock that always knows the time: a moment is its millisecond. */
export class ExactClock implements Clock {
  now = 0;
  readonly stallMs: number;
  readonly #scheduler: Scheduler | undefined;
  #stallLeftMs: number;

  constructor(stallMs: number, scheduler: Scheduler | undefined) {
    this.stallMs = this.#stallLeftMs = stallMs;
    this.#scheduler = scheduler;
  }

  spend(ms: number): void {
    this.now += ms;
  }

  glance(): number {
    return (this.now += GLANCE_MS);
  }

  turn(): void {
    this.now += TURN_MS;
  }

  read(): Moment {
    return Math.floor(this.now);
  }

  readForPass(first: Deadline, timerCount: number): Moment {
    if (this.#scheduler && this.#stallLeftMs > 0) this.#offerStall(this.#scheduler, first, timerCount);
    return Math.floor(this.now);
  }

  #offerStall(scheduler: Scheduler, first: Deadline, timerCount: number): void {
    const untilDue = this.timeOf(first) - this.read();
    if (untilDue > this.#stallLeftMs) return;
    const alternatives = [ON_TIME];
    if (untilDue > 0) alternatives.push(TIMER_DUE);
    if (timerCount > 1 && untilDue < this.#stallLeftMs) alternatives.push(STALLED);
    if (alternatives.length === 1) return;
    const chosen = alternatives[scheduler.choose({ kind: 'clock', alternatives })];
    if (chosen === ON_TIME) return;
    const stall = chosen === TIMER_DUE ? untilDue : this.#stallLeftMs;
    this.now = this.read() + stall;
    this.#stallLeftMs -= stall;
  }

  hasElapsed(since: Moment, ms: number, at: Moment): boolean {
    return at - since >= ms;
  }

  isBefore(a: Deadline, b: Deadline, winsTie: boolean): boolean {
    const lead = b.since + b.ms - a.since - a.ms;
    return lead > 0 || (lead === 0 && winsTie);
  }

  timeOf({ since, ms }: Deadline): number {
    return since + ms;
  }

  leastWaitFor(deadline: Deadline): number {
    return this.timeOf(deadline) - this.now;
  }

  sleepUntil(deadline: Deadline): void {
    this.sleepBetween(deadline.since + deadline.ms);
  }

  sleepBetween(earliest: number): void {
    if (earliest <= this.now) return;
    this.now = earliest;
    this.#stallLeftMs = this.stallMs;
  }
}
