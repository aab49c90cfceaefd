import type { LoopPhase } from '../../model/trace.ts';
import { type Clock, ExactClock } from './clock.ts';
import { Driver } from './driver.ts';
import { type Handle, type HandleOptions, Handles } from './handles.ts';
import { Immediates } from './immediates.ts';
import { type Latencies, USUAL_LATENCIES } from './io.ts';
import { type EventRequest, Kernel } from './kernel.ts';
import type { Observer } from './observer.ts';
import { Callback, type Operation, type Steps } from './operation.ts';
import { Poll } from './poll.ts';
import { Pool } from './pool.ts';
import { real } from './real.ts';
import { answer, NO_OR_YES, type Scheduler } from './scheduler.ts';
import { Timers } from './timers.ts';
import { Wakeups } from './wakeups.ts';

export interface LoopOptions {
  /** Without one, every choice is the ordinary one. */
  readonly scheduler?: Scheduler;
  readonly latencies?: Partial<Latencies>;
  /** The longest stall that a schedule may contain. */
  readonly stallMs?: number;
  readonly createClock?: (loop: Loop) => Clock;
  /** Seeds `Math.random`. */
  readonly seed?: number;
  /** What `Date.now()` gives as the run begins. The real time, unless set. */
  readonly epochMs?: number;
  /** How often in a row unreferenced timers alone may wake the loop before it counts as blocked. */
  readonly maxIdleWakes?: number;
  /** Called as each operation and handle is made. What it returns is their `site`. */
  readonly captureSite?: () => unknown;
  /** The same for handles alone, which are few. */
  readonly captureHandleSite?: () => unknown;
}

export interface Program {
  /** The first callback. It runs before the loop starts. */
  main(): void;
  /** Runs when nothing keeps the loop alive, and may revive it. */
  readonly beforeExit?: (() => void) | undefined;
  /** The last callback, once nothing has revived the loop. */
  exit?(): void;
  /** A binding met something that the run cannot go on from, such as a refused call. */
  failed(error: Error): void;
  /** Runs each time the real loop is about to get a turn, so that an endless run can be stopped. */
  yielding?(): void;
  /** `empty`: nothing keeps the loop alive. `blocked`: something does, but nothing can ever happen. */
  ended(reason: 'empty' | 'blocked'): void;
}

export const DEFAULT_STALL_MS = 4;
const PENDING_ROUNDS = 8;
/** From Node 26 it does so only if Node has native work of its own queued. That shows after a handled throw. */
const CHECK_ALWAYS_OPENS_WITH_DRAIN = Number.parseInt(real.process.versions.node, 10) <= 24;

/** A model of libuv's loop as Node runs it. It patches nothing: bindings call it. */
export class Loop {
  phase: LoopPhase = 'main';
  iteration = 0;
  operationCount = 0;
  callbackCount = 0;
  hasStopped = false;
  /** As a test runner keeps a process alive: unreferenced timers fire, and the loop never runs empty. */
  isKeptAlive = false;
  hasDrawnRandom = false;
  /** The callback that is running, or ran last. */
  running: Operation | undefined;
  observer: Observer | undefined;
  /** Names an operation in a question. A recorder adds its line. */
  nameOf = (operation: Operation): string => operation.label;
  readonly scheduler: Scheduler | undefined;
  readonly captureSite: (() => unknown) | undefined;
  readonly captureHandleSite: (() => unknown) | undefined;
  /** The virtual time for real work that took `ms`. None, so that runs repeat, unless `explain` replaces this. */
  measured: (name: string, ms: number) => number = () => 0;
  latencies: Latencies;
  readonly seed: number;
  readonly epochMs: number;
  /** What `performance.now()` gives as the run begins. */
  readonly uptimeMs = Math.ceil(real.performanceNow());
  readonly clock: Clock;
  readonly timers: Timers;
  readonly immediates = new Immediates(this);
  readonly pool: Pool;
  readonly kernel = new Kernel(this);
  readonly wakeups = new Wakeups();
  readonly handles = new Handles(this);
  readonly poll = new Poll(this);
  pendingCallbacks: Operation[] = [];
  closeCallbacks: Operation[] = [];
  /** Real work that has to end before the next poll can tell what is ready. */
  readonly beforePoll: (() => Promise<unknown>)[] = [];
  /** Native timers that watch the loop. Each is told since when the loop has been free to run it. */
  readonly probes = new Set<(freeSinceMs: number) => void>();
  readonly #maxIdleWakes: number;
  #idleWakes = 0;
  #isBlocked = false;
  #driver: Driver | undefined;
  program: Program | undefined;
  readonly #cleanUps: (() => void)[] = [];
  readonly #locals = new Map<unknown, unknown>();

  constructor(options: LoopOptions = {}) {
    this.scheduler = options.scheduler;
    this.captureSite = options.captureSite;
    this.captureHandleSite = options.captureHandleSite ?? options.captureSite;
    this.latencies = options.latencies ? { ...USUAL_LATENCIES, ...options.latencies } : USUAL_LATENCIES;
    this.seed = options.seed ?? 0;
    this.epochMs = options.epochMs ?? real.dateNow();
    this.clock = options.createClock?.(this) ?? new ExactClock(options.stallMs ?? DEFAULT_STALL_MS, options.scheduler);
    this.timers = new Timers(this);
    this.pool = new Pool(this);
    this.#maxIdleWakes = options.maxIdleWakes ?? 10_000;
  }

  /** Begins in the next real check phase. What a callback throws reaches the real process as an uncaught exception. */
  start(program: Program): void {
    this.program = program;
    this.#isBlocked = false;
    this.#driver = new Driver(
      this,
      this.#live(program, new Callback(this, 'script', 'the script', () => program.main())),
    );
    this.#driver.resume();
  }

  /** Runs no further callback, and cleans up, latest first. */
  stop(): void {
    this.hasStopped = true;
    this.handles.wake();
    for (let cleanUp = this.#cleanUps.pop(); cleanUp; cleanUp = this.#cleanUps.pop()) cleanUp();
  }

  *#live(program: Program, main: Operation): Steps {
    yield main;
    do {
      if (this.isAlive) yield* this.#run();
      if (this.#isBlocked) return program.ended('blocked');
      this.phase = 'exit';
      if (program.beforeExit) yield new Callback(this, 'exit', "the 'beforeExit' event", () => program.beforeExit?.());
    } while (this.isAlive);
    if (program.exit) yield new Callback(this, 'exit', 'the process exits', () => program.exit?.());
    program.ended('empty');
  }

  /** `uv_run`. Idle and prepare, between pending and poll, run no JavaScript. */
  *#run(): Steps {
    const { timers, poll } = this;
    if (this.#driver!.owesDrain) yield this.#drainOnly();
    this.phase = 'timers';
    for (let timer = timers.beginPass(); timer; timer = timers.continuePass()) yield timer;
    do {
      this.iteration++;
      if (this.#hasOnlyTimers) {
        // Most iterations of most programs: poll sleeps, and no other phase has anything to run.
        this.phase = 'poll';
        this.#idleWakes = 1;
        poll.sleepUntilTimer();
      } else {
        yield* this.#beforeTimers();
        if (this.#isBlocked) return;
      }
      this.phase = 'timers';
      if (this.probes.size > 0) for (const probe of this.probes) probe(this.clock.now);
      for (let timer = timers.beginPass(); timer; timer = timers.continuePass()) yield timer;
      if (this.#driver!.owesDrain) yield this.#drainOnly();
    } while (this.isAlive);
  }

  *#beforeTimers(): Steps {
    const { poll } = this;
    const driver = this.#driver!;
    if (driver.owesDrain) yield this.#drainOnly();
    const couldBlock = this.pendingCallbacks.length === 0;
    if (!couldBlock) yield* this.#runPending();
    this.phase = 'poll';
    while (this.beforePoll.length > 0) yield this.beforePoll.shift()!();
    const mayBlock = couldBlock && this.mayBlock && !poll.isWokenForNothing();
    if (!mayBlock) this.clock.turn();
    else if (poll.isQuiet && this.handles.referenced.size > 0 && this.handles.outside) yield* poll.waitForOutside();
    else if (poll.isQuiet && !this.#sleep()) return;
    if (!poll.isQuiet) {
      this.#idleWakes = 0;
      yield* poll.dispatch(mayBlock);
    }
    for (let round = 0; round < PENDING_ROUNDS && this.pendingCallbacks.length > 0; round++) yield* this.#runPending();
    this.phase = 'check';
    if (driver.isUndrained && this.#checkOpensWithDrain()) yield this.#drainOnly();
    if (this.immediates.queue.length > 0) yield* this.immediates.check();
    // Node calls its queue again after a throw. If the thrower was the last, that finds the next iteration's immediates.
    if (driver.owesDrain) yield* this.immediates.check();
    if (driver.owesDrain) yield this.#drainOnly();
    this.phase = 'close';
    if (this.closeCallbacks.length > 0) yield* this.#runClosing();
  }

  *#runPending(): Steps {
    const snapshot = this.pendingCallbacks;
    this.pendingCallbacks = [];
    this.phase = 'pending';
    yield* snapshot;
  }

  /** Handles close last in, first out. */
  *#runClosing(): Steps {
    const snapshot = this.closeCallbacks.reverse();
    this.closeCallbacks = [];
    yield* snapshot;
  }

  #checkOpensWithDrain(): boolean {
    const question = 'does Node have native work queued as the check phase opens?';
    return (
      CHECK_ALWAYS_OPENS_WITH_DRAIN || this.scheduler?.choose({ kind: 'io', alternatives: NO_OR_YES, question }) === 1
    );
  }

  /** The drain that a handled throw skipped comes at the end of its phase. */
  #drainOnly(): Operation {
    return new Callback(this, 'drain', 'the queues left by a throw', () => {});
  }

  /** False if nothing can ever wake the loop. */
  #sleep(): boolean {
    const { timers } = this;
    if (timers.referencedCount > 0) this.#idleWakes = 0;
    this.#isBlocked = !timers.first || ++this.#idleWakes > this.#maxIdleWakes;
    if (!this.#isBlocked) this.poll.sleepUntilTimer();
    return !this.#isBlocked;
  }

  get #hasOnlyTimers(): boolean {
    const queued = this.immediates.queue.length + this.pendingCallbacks.length + this.closeCallbacks.length;
    return (
      queued + this.beforePoll.length + this.handles.referenced.size === 0 &&
      this.timers.referencedCount > 0 &&
      !this.#driver!.isUndrained &&
      this.poll.isQuiet
    );
  }

  get #hasWorkAtHand(): boolean {
    return this.immediates.referencedCount > 0 || this.pendingCallbacks.length > 0 || this.closeCallbacks.length > 0;
  }

  get isAlive(): boolean {
    return (
      this.timers.referencedCount > 0 ||
      this.isKeptAlive ||
      this.#hasWorkAtHand ||
      this.pool.running.length > 0 ||
      this.handles.referenced.size > 0
    );
  }

  get mayBlock(): boolean {
    return !this.#hasWorkAtHand && this.isAlive;
  }

  /** True while the virtual loop is on the stack: in its callbacks, and in the ticks and microtasks behind them. */
  get isDriving(): boolean {
    return this.#driver?.isDriving ?? false;
  }

  /** True while Node reports what a callback threw. */
  get hasJustThrown(): boolean {
    return this.#driver?.isUndrained ?? false;
  }

  /** Makes a descriptor ready. Real callbacks from outside the simulation may call this too. */
  ready(request: EventRequest): void {
    this.kernel.ready(request);
    this.handles.wake();
  }

  /** A callback for the pending phase, as for a write that the kernel took at once. */
  pending(label: string, run: () => void): void {
    this.#enqueue(this.pendingCallbacks, new Callback(this, 'pending', label, run));
  }

  /** A callback for the close phase. */
  closing(label: string, run: () => void): void {
    this.#enqueue(this.closeCallbacks, new Callback(this, 'close', label, run));
  }

  /** Another native callback straight after this one and its drain, as when one readable socket gives two reads. */
  follow(label: string, run: () => void): void {
    this.#enqueue(
      this.#driver!.followers,
      new Callback(this, this.phase === 'poll' ? 'kernel' : 'pending', label, run),
    );
  }

  #enqueue(queue: Operation[], callback: Operation): void {
    queue.push(callback);
    this.observer?.queued?.(callback);
    this.handles.wake();
  }

  /** Picks one of several ways to cut a stream's bytes. The first is the ordinary one. */
  chooseChunk(labels: readonly string[]): number {
    if (!this.scheduler || labels.length < 2) return 0;
    return this.scheduler.choose({ kind: 'chunk', alternatives: labels.map(answer) });
  }

  /** Fails the run, whatever the user's code catches. */
  fail(error: Error): void {
    this.program?.failed(error);
  }

  /** Opens a referenced handle. */
  open(description: string, options: HandleOptions = {}): Handle {
    return this.handles.add(description, options);
  }

  /** Runs when the run ends, however it ends. */
  onStop(cleanUp: () => void): void {
    this.#cleanUps.push(cleanUp);
  }

  /** A binding's state for this run, made on first use. `create` is also its key. */
  local<T>(create: (loop: Loop) => T): T {
    if (!this.#locals.has(create)) this.#locals.set(create, create(this));
    return this.#locals.get(create) as T;
  }
}
