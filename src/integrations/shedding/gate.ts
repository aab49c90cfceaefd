import { Backlog, type Entry } from './backlog.ts';
import { LagDetector } from './lag-detector.ts';
import { LoopMeter } from './loop-meter.ts';
import type { GateLoop } from './loop.ts';
import { type OverloadLimits, Overload } from './overload.ts';
import type { StartedRequest } from './pacer.ts';

export const MAX_WAITING = 20_000;
/** While the newest go first, requests are started for this long before the loop looks for newer ones. */
const SLICE_MS = 2;
/** Work that runs in every turn must not crowd requests out, so a slice is this many times as long. */
const SLICE_PER_BACKGROUND = 8;
const MAX_STARTS_IN_TURN = 256;
/** An HTTP/2 response takes this many turns to leave, and must not wait for a handler in each. */
const FLUSH_TURNS = 3;
/** After accepting a connection in more turns in a row than this, the kernel probably holds more. */
const BACKLOG_TURNS = 4;
/** While the newest go first, this share of `maxDelayMs` may be filled with deferred work at once. */
const DEFERRED_SHARE = 0.6;
/** Queueing ends after this many requests in a row have hardly waited. */
const CALM_REQUESTS = 200;

/** A request that waits. The gate calls one of `start` and `reject`, once. */
export type Waiter = {
  route: string;
  priority: number;
  /** Whether nobody wants the answer any more. Such a request is rejected when its turn comes. */
  isAbandoned(): boolean;
  /** Runs the handler, and tells when it writes the headers and when the response ends. */
  start(onHeaders: () => void, onEnd: () => void): void;
  reject(): void;
};

/**
 * Requests normally wait in the kernel, where nobody can see for how long. Once the loop falls behind, the gate
 * reads them early, holds them in a queue of its own, and starts a slice of them in each turn.
 */
export class Gate {
  readonly #loop: GateLoop;
  readonly #maxDelayMs: number;
  readonly #lag: LagDetector;
  readonly #meter: LoopMeter;
  readonly #overload: Overload;
  readonly #backlog = new Backlog<Waiter>();

  /** Requests to go before queueing ends; 0 while they pass straight through. */
  #calmToGo = 0;
  #reviewedAt = 0;

  /** Immediates that are still to run. The first of a turn reviews the queue, and the last plans the next turn. */
  #steps = 0;
  #lastStep: NodeJS.Immediate | undefined;
  #isPlanned = false;
  #isAsleep = false;
  /** Set while the steps of a turn run. */
  #slice: { isOpen: boolean; endsAt: number; started: number } | undefined;
  #lastSlice = { ms: 0, started: 0 };

  #flushTurns = 0;
  #accepted = 0;
  #acceptingTurns = 0;
  /** How long starts have been put off, for connections to be accepted or responses to leave. */
  #pausedMs = 0;

  constructor(limits: OverloadLimits, loop: GateLoop) {
    this.#loop = loop;
    this.#maxDelayMs = limits.maxDelayMs;
    this.#lag = new LagDetector(limits.maxDelayMs / 2, loop);
    this.#meter = new LoopMeter(loop);
    this.#overload = new Overload(limits);
  }

  /** True if a new request may go ahead at once. If not, pass it to `wait`. */
  enter(): boolean {
    if (this.#calmToGo > 0) return false;
    if (!this.#lag.isBehind()) return true;
    this.#calmToGo = CALM_REQUESTS;
    this.#lastSlice.ms = this.#lag.busyMs;
    this.#beginBacklog(this.#lag.busyMs);
    this.#reviewedAt = this.#meter.now;
    return false;
  }

  wait(waiter: Waiter): void {
    const { size } = this.#backlog;
    if (size >= MAX_WAITING) return waiter.reject();
    const busyAfterSleepMs = this.#meter.arrived(size === 0);
    if (busyAfterSleepMs !== undefined && size === 0 && !this.#overload.active) this.#beginBacklog(busyAfterSleepMs);
    this.#backlog.add(waiter, waiter.route, waiter.priority, this.#meter.now);
    if (this.#slice) return;
    // Adding to the steps that the last turn planned would put the application's immediates among them.
    if (!this.#isPlanned && this.#steps <= MAX_STARTS_IN_TURN) this.#addSteps(this.#steps === 0 ? 2 : 1);
    this.#lastStep?.ref();
  }

  /** Traffic may have changed since the last backlog, so what was measured then is only a first guess. */
  #beginBacklog(busyMs: number): void {
    this.#meter.restart(busyMs);
    this.#backlog.loosenCosts();
  }

  #addSteps(count: number): void {
    this.#steps += count;
    for (let index = 0; index < count; index++) this.#lastStep = this.#loop.setImmediate(this.#step).unref();
  }

  /** Each start has its own immediate, so that one handler's promise jobs and ticks run before the next is weighed. */
  readonly #step = (): void => {
    const isLast = --this.#steps === 0;
    if (this.#slice?.isOpen === false && !isLast) return;
    this.#meter.stepped();
    if (isLast) return this.#endTurn();
    if (!this.#slice) this.#beginTurn();
    this.#startNext();
  };

  #beginTurn(): void {
    const { backgroundMs, otherMs, now } = this.#meter;
    const slice = { isOpen: false, endsAt: now, started: 0 };
    this.#slice = slice;
    if (this.#shouldPause()) {
      // A turn that finishes earlier requests is no waste: the turns after it will be shorter.
      this.#pausedMs += Math.max(backgroundMs, Math.min(otherMs, SLICE_MS));
      return;
    }
    this.#review(now);
    const sliceMs = this.#overload.newestFirst ? SLICE_MS : this.#maxDelayMs / 4;
    slice.isOpen = true;
    slice.endsAt += Math.max(sliceMs, this.#pausedMs, SLICE_PER_BACKGROUND * backgroundMs);
    this.#pausedMs = 0;
    this.#rejectOverdue(now);
  }

  /** Turns that start nothing are short, so they soon empty the kernel's queue of connections. */
  #shouldPause(): boolean {
    const hasAccepted = this.#loop.accepted() !== this.#accepted;
    const isFlushing = this.#flushTurns-- > 0;
    this.#accepted = this.#loop.accepted();
    this.#acceptingTurns = hasAccepted ? this.#acceptingTurns + 1 : 0;
    this.#meter.pacer.isAccepting = this.#acceptingTurns > BACKLOG_TURNS && this.#overload.newestFirst;
    const limitMs = hasAccepted ? Math.min(this.#lastSlice.ms, this.#maxDelayMs / 2) : SLICE_MS / 2;
    return (hasAccepted || isFlushing) && this.#pausedMs + 4 * this.#meter.backgroundMs < limitMs;
  }

  #review(now: number): void {
    const { oldestMs, workMs, workSquares } = this.#backlog.survey(now);
    const elapsedMs = now - this.#reviewedAt;
    const { capacityMs, idleMs, jobMs } = this.#meter.review(elapsedMs, workMs, workSquares);
    this.#overload.review({
      elapsedMs,
      capacityMs,
      idleMs,
      oldestMs,
      workMs,
      jobMs,
      isAccepting: this.#meter.pacer.isAccepting,
      routes: this.#backlog.activeRoutes(now),
    });
    this.#reviewedAt = now;
    if (this.#overload.active) this.#calmToGo = CALM_REQUESTS;
    else this.#noteDelay(Math.max(oldestMs, this.#meter.otherMs));
  }

  #noteDelay(ms: number): void {
    if (ms > this.#maxDelayMs / 2) this.#calmToGo = CALM_REQUESTS;
  }

  #rejectOverdue(now: number): void {
    const { size } = this.#backlog;
    // Requests that came during this turn's deferred work are still unread, so those that it held up may go instead.
    const heldUpMs = Math.min(this.#meter.otherMs, this.#maxDelayMs);
    for (const route of this.#backlog.waitingRoutes) {
      const deadline = now - heldUpMs - this.#overload.waitLimitMs(route);
      for (let entry = route.entries.peekFront(); entry && entry.since < deadline; entry = route.entries.peekFront()) {
        this.#backlog.remove(entry).reject();
      }
    }
    if (this.#backlog.size < size) this.#meter.skip();
  }

  /** The request to start next, unless enough work is already on its way to the loop. */
  #next(): Entry<Waiter> | undefined {
    const { newestFirst } = this.#overload;
    const entry = newestFirst ? this.#backlog.newest() : this.#backlog.oldest();
    if (!entry) return undefined;
    const { committedMs } = this.#meter.pacer;
    if (!newestFirst) return committedMs < this.#maxDelayMs ? entry : undefined;
    const limitMs = DEFERRED_SHARE * this.#maxDelayMs;
    if (this.#overload.isExcess(entry.route)) return committedMs < limitMs ? entry : undefined;
    // There is time for all of this route's requests. They go in order, and need not wait for one costly job.
    return committedMs < limitMs + this.#overload.jobMs ? entry.route.entries.peekFront() : undefined;
  }

  #startNext(): void {
    const slice = this.#slice;
    if (!slice?.isOpen) return;
    const entry = slice.started > 0 && this.#meter.now >= slice.endsAt ? undefined : this.#next();
    slice.isOpen = entry !== undefined;
    if (!entry) return;
    const waiter = this.#backlog.remove(entry);
    slice.started++;
    if (waiter.isAbandoned()) return waiter.reject();
    if (this.#calmToGo > 0 && --this.#calmToGo === 0) this.#lag.reset();
    const job = this.#meter.starting(entry.route.cost, this.#backlog.costOf(entry.route));
    // Requests that pass straight through are not measured, and their time would be charged to this one.
    waiter.start(
      () => this.#calmToGo > 0 && this.#noteDelay(this.#meter.claim(job)),
      () => this.#calmToGo > 0 && this.#ended(job),
    );
  }

  #ended(job: StartedRequest): void {
    this.#noteDelay(this.#meter.claim(job));
    const { newestFirst, jobMs } = this.#overload;
    // Requests that start together end together, in one long turn. That is the price of keeping the loop full.
    this.#meter.ended(job, newestFirst ? DEFERRED_SHARE * jobMs : 3 * this.#maxDelayMs);
  }

  #endTurn(): void {
    const started = this.#slice?.started ?? 0;
    this.#slice = undefined;
    this.#meter.turnEnded();
    if (started > 0) {
      this.#lastSlice = { ms: this.#meter.now - this.#reviewedAt, started };
      if (this.#lastSlice.ms >= SLICE_MS) this.#flushTurns = FLUSH_TURNS;
    }
    this.#isPlanned = this.#backlog.size > 0;
    if (!this.#isPlanned) return;

    // A step that comes to nothing costs little, so plan for more than fitted last time.
    const willPause = this.#flushTurns > 0 && 4 * this.#meter.backgroundMs < SLICE_MS / 2;
    const starts = Math.min(2 * this.#backlog.size, 2 * this.#lastSlice.started + 4, MAX_STARTS_IN_TURN);
    this.#addSteps(1 + (willPause ? 1 : starts));
    if (this.#pausedMs > 0 || this.#next()) this.#lastStep?.ref();
    else if (!this.#isAsleep) {
      this.#isAsleep = true;
      this.#loop.setTimeout(this.#wake, 1);
    }
  }

  readonly #wake = (): void => {
    this.#isAsleep = false;
    this.#lastStep?.ref();
  };
}
