import { AsyncResource } from 'node:async_hooks';
import Denque from 'denque';
import { Cost } from './cost.ts';
import type { Loop } from './loop.ts';
import { Overload } from './overload.ts';

export const MAX_WAITING = 20_000;
/** Requests are started for this long before the loop looks for new ones. */
const SLICE_MS = 2;
/** A turn that waited this long for events found the kernel's queues empty. */
const IDLE_MS = 0.1;
/** Turns are timed until this long after the last request. */
const WATCH_MS = 2000;
/** The part of the loop's time that paced requests may fill. */
const PACE = 0.95;
const MAX_BURST = 128;

type Decide = (admitted: boolean) => void;
type Waiter = { since: number; context: AsyncResource; decide: Decide };

/**
 * The shedding policy. Requests normally wait in the kernel, where nobody can see how long. Once the loop falls
 * behind, the gate reads them early and holds them in a queue of its own. A backlog that is clearing is served in
 * order. Under overload the newest request goes first, and those that grow old are rejected.
 */
export class Gate {
  readonly #loop: Loop;
  readonly #maxDelayMs: number;
  readonly #longTurnMs: number;
  readonly #waiting = new Denque<Waiter>();
  readonly #overload = new Overload();
  readonly #cost: Cost;

  #queueing = false;
  /** A handler that first waits for a body or a database looks free when it starts, so starts may need spacing. */
  #pacing = false;
  #nextStartAt = 0;
  #asleep = false;
  #lastArrivalAt = 0;
  /** How long starts have been put off to accept connections. */
  #pausedMs = 0;
  #accepted = 0;
  /** Responses already accounted for, and rejections, which are not to be counted as served. */
  #finished = 0;
  /** When the kernel last had no connection waiting. libuv accepts only one in a turn. */
  #caughtUpAt = 0;

  /** The immediate that ends this turn, while turns are being timed. */
  #turnEnd: NodeJS.Immediate | undefined;
  #turnStart = 0;
  #idleAtTurnStart = 0;
  #passedThisTurn = 0;
  #startedThisTurn = 0;
  #firstStartAt = 0;
  #sliceMs = SLICE_MS;

  constructor(maxDelayMs: number, loop: Loop) {
    this.#loop = loop;
    this.#maxDelayMs = maxDelayMs;
    this.#longTurnMs = maxDelayMs / 2;
    this.#cost = new Cost(this.#longTurnMs);
  }

  /** True if a new request may go ahead at once. If not, pass it to `wait`. */
  enter(): boolean {
    const now = this.#loop.now();
    this.#lastArrivalAt = now;
    if (!this.#turnEnd) this.#watch(now);
    else if (now - this.#turnStart > this.#longTurnMs && this.#busyMs(now) > this.#longTurnMs) this.#queueing = true;
    if (this.#queueing) return false;
    this.#overload.arrived();
    this.#overload.started();
    this.#passedThisTurn++;
    return true;
  }

  /** Calls `decide` once, in the caller's async context. */
  wait(decide: Decide): void {
    this.#overload.arrived();
    if (this.#waiting.length >= MAX_WAITING) return decide(false);
    if (this.#waiting.isEmpty()) {
      // A test's fake timers may have dropped the pending callbacks, and no request may depend on those.
      this.#loop.clearImmediate(this.#turnEnd);
      this.#endTurnSoon();
      this.#asleep = false;
    }
    this.#waiting.push({ since: this.#loop.now(), context: new AsyncResource('loopscope.shedding'), decide });
    this.#turnEnd?.ref();
  }

  #watch(now: number): void {
    this.#turnStart = this.#caughtUpAt = now;
    this.#idleAtTurnStart = this.#loop.idleMs();
    this.#finished = this.#loop.finished();
    this.#overload.reset(now);
    this.#queueing = false;
    this.#endTurnSoon();
  }

  #busyMs(now: number): number {
    return now - this.#turnStart - (this.#loop.idleMs() - this.#idleAtTurnStart);
  }

  /** Each start has its own immediate, so that the promise jobs of one handler run before the next is weighed. */
  readonly #startOne = (): void => {
    if (this.#waiting.isEmpty()) return;
    const now = this.#loop.now();
    if (this.#pacing && now < this.#nextStartAt) return;
    if (this.#startedThisTurn === 0) {
      // Turns that start nothing are short, and soon empty the kernel's queue of connections.
      if (this.#loop.accepted() !== this.#accepted && this.#pausedMs < this.#longTurnMs) return;
      this.#firstStartAt = now;
    } else if (now - this.#firstStartAt >= this.#sliceMs) return;

    // If it does turn out to be overload, the old requests were lost anyway.
    const newestFirst = this.#overload.active || (this.#overload.suspected && this.#hasStale(now));
    const waiter = newestFirst ? this.#waiting.pop() : this.#waiting.shift();
    this.#overload.started();
    this.#startedThisTurn++;
    if (this.#pacing) {
      const gapMs = this.#cost.perRequestMs / (this.#overload.active ? PACE : 1);
      this.#nextStartAt = Math.max(this.#nextStartAt, now - this.#burstMs) + gapMs;
    }
    waiter?.context.runInAsyncScope(waiter.decide, undefined, true);
  };

  readonly #endTurn = (): void => {
    const now = this.#loop.now();
    const elapsedMs = now - this.#turnStart;
    const busyMs = this.#busyMs(now);
    const started = this.#startedThisTurn;
    const otherMs = Math.max(0, busyMs - (started > 0 ? now - this.#firstStartAt : 0));
    const catchingUp = this.#loop.accepted() !== this.#accepted && elapsedMs - busyMs < IDLE_MS;

    this.#turnStart = now;
    this.#idleAtTurnStart += elapsedMs - busyMs;
    this.#accepted = this.#loop.accepted();
    this.#startedThisTurn = 0;
    if (!catchingUp) this.#caughtUpAt = now;

    const finished = this.#loop.finished() - this.#finished;
    this.#finished += finished;
    // A turn that finishes earlier requests is no waste: the turns after it will be shorter.
    this.#pausedMs = started > 0 ? 0 : this.#pausedMs + (finished > 0 ? Math.min(busyMs, SLICE_MS) : busyMs);
    this.#cost.turnEnded({ elapsedMs, busyMs, otherMs, started: started + this.#passedThisTurn, finished });
    this.#passedThisTurn = 0;
    // Work that runs in every turn must not crowd requests out.
    this.#sliceMs = Math.max(SLICE_MS, Math.min(otherMs, this.#longTurnMs), 8 * this.#cost.backgroundMs);
    this.#review(now, otherMs, catchingUp);
    this.#planTurn(now, started);
    if (this.#overload.active) this.#rejectOld(now);
  };

  #review(now: number, otherMs: number, catchingUp: boolean): void {
    const oldest = this.#waiting.peekFront();
    if (Math.max(otherMs, now - (oldest?.since ?? now)) > this.#maxDelayMs) this.#overload.slow();
    if (oldest || this.#overload.active || this.#cost.lumpy) {
      this.#overload.review(now, this.#cost.perRequestMs, catchingUp || otherMs > this.#longTurnMs);
    } else this.#overload.reset(now);
    this.#queueing =
      oldest !== undefined || this.#overload.active || this.#cost.lumpy || now - this.#caughtUpAt > this.#longTurnMs;
    this.#pacing = this.#cost.lumpy || (this.#pacing && (this.#overload.active || oldest !== undefined));
  }

  /** How much work may start at once, when starts are spaced. */
  get #burstMs(): number {
    return this.#maxDelayMs * (this.#overload.active ? 0.7 : 2);
  }

  #planTurn(now: number, started: number): void {
    const waiting = this.#waiting.length;
    if (waiting === 0 && now - this.#lastArrivalAt > WATCH_MS) {
      this.#turnEnd = undefined;
      return;
    }
    // A start that comes to nothing costs little, so plan for the most that could fit.
    const fitting = (this.#pacing ? this.#burstMs : this.#sliceMs) / this.#cost.perRequestMs;
    const most = Math.max(Math.min(fitting, MAX_BURST), 2 * started + 1);
    const starts = this.#pacing && this.#overload.active ? most : Math.min(waiting + Number(this.#queueing), most);
    for (let count = 0; count < starts; count++) this.#loop.setImmediate(this.#startOne).unref();
    this.#endTurnSoon();
    if (waiting === 0) return;
    if (!this.#pacing || now >= this.#nextStartAt) this.#turnEnd?.ref();
    else if (!this.#asleep) {
      this.#asleep = true;
      this.#loop.setTimeout(this.#wake, 1);
    }
  }

  readonly #wake = (): void => {
    this.#asleep = false;
    this.#turnEnd?.ref();
  };

  #endTurnSoon(): void {
    this.#turnEnd = this.#loop.setImmediate(this.#endTurn);
    this.#turnEnd.unref();
  }

  #hasStale(now: number): boolean {
    return now - (this.#waiting.peekFront()?.since ?? now) > this.#maxDelayMs / 4;
  }

  #rejectOld(now: number): void {
    while (this.#hasStale(now)) {
      const waiter = this.#waiting.shift();
      this.#finished++;
      waiter?.context.runInAsyncScope(waiter.decide, undefined, false);
    }
  }
}
