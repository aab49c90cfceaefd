import type { Alternative } from './scheduler.ts';

/** A reading of libuv's whole-millisecond clock. Only the clock that gave it can interpret it. */
export type Moment = number | object;

export interface Deadline<Since = Moment> {
  readonly since: Since;
  readonly ms: number;
  /** For a list of timers, the one that is next. */
  readonly head?: Alternative | undefined;
}

export interface Clock {
  /** Milliseconds since the run began. */
  readonly now: number;
  /** The longest that the process may be held up for no reason of its own. */
  readonly stallMs: number;
  /** The program itself took this long, or up to `atMostMs`. */
  spend(ms: number, atMostMs?: number): void;
  /**
   * Something looks at the time. That moves it slightly, or a busy-wait would never end. A stamp is the time that a
   * file or a response is given, which the program may never read.
   */
  glance(isStamp?: boolean): number;
  /** An iteration that did not sleep. It takes a little time, so that a chain of immediates lets a timer fall due. */
  turn(): void;
  /** Brings `now` up to date with the work that the program has done. */
  catchUp?(): void;
  read(): Moment;
  /** The reading for a timers pass in which `first` is the next timer. */
  readForPass(first: Deadline, timerCount: number): Moment;
  /** `timer` is the one whose turn depends on the answer. */
  hasElapsed(since: Moment, ms: number, at: Moment, timer?: Alternative): boolean;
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

export const DEFAULT_STALL_MS = 4;

/** The clock of the ordinary schedule, in which nothing is late. It makes no choices, and a moment is its millisecond. */
export class ExactClock implements Clock {
  now = 0;
  readonly stallMs: number;

  constructor(stallMs = DEFAULT_STALL_MS) {
    this.stallMs = stallMs;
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

  read(): number {
    return Math.floor(this.now);
  }

  readForPass(_first: Deadline<number>, _timerCount: number): number {
    return Math.floor(this.now);
  }

  hasElapsed(since: number, ms: number, at: number): boolean {
    return at - since >= ms;
  }

  isBefore(a: Deadline<number>, b: Deadline<number>, winsTie: boolean): boolean {
    const lead = b.since + b.ms - a.since - a.ms;
    return lead > 0 || (lead === 0 && winsTie);
  }

  timeOf({ since, ms }: Deadline<number>): number {
    return since + ms;
  }

  leastWaitFor(deadline: Deadline<number>): number {
    return this.timeOf(deadline) - this.now;
  }

  sleepUntil(deadline: Deadline<number>): void {
    this.sleepBetween(deadline.since + deadline.ms);
  }

  sleepBetween(earliest: number): void {
    if (earliest > this.now) this.now = earliest;
  }
}
