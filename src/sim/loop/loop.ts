import type { LoopPhase } from '../../model/trace.ts';
import { real } from '../node/real.ts';
import { type Clock, ExactClock } from './clock.ts';
import type { Coverage } from './coverage.ts';
import { Driver } from './driver.ts';
import { type Handle, type HandleOptions, Handles } from './handles.ts';
import { Immediates } from './immediates.ts';
import { type Latencies, USUAL_LATENCIES } from './io.ts';
import { type EventRequest, Kernel } from './kernel.ts';
import type { LoopObserver } from './observer.ts';
import { Callback, type Operation } from './operation.ts';
import { Phases } from './phases.ts';
import { Poll } from './poll.ts';
import { Pool } from './pool.ts';
import { answer, type Scheduler } from './scheduler.ts';
import { Timers } from './timers.ts';
import { Wakeups } from './wakeups.ts';

export interface LoopOptions {
  /** Without one, every choice is the ordinary one. */
  readonly scheduler?: Scheduler;
  readonly latencies?: Latencies;
  /** As a test runner keeps a process alive: unreferenced timers fire, and the loop never runs empty. */
  readonly isKeptAlive?: boolean;
  /** The virtual time for real work that took `ms`. By default none, so that runs repeat. */
  readonly measured?: (name: string, ms: number) => number;
  readonly createClock?: (loop: Loop) => Clock;
  /** Seeds `Math.random` and `crypto`. Without one, `Math.random` takes 0 and `crypto` stays truly random. */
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

const noTime = () => 0;

/** A model of libuv's loop as Node runs it. It patches nothing: bindings call it. */
export class Loop {
  readonly scheduler: Scheduler | undefined;
  readonly captureSite: (() => unknown) | undefined;
  readonly captureHandleSite: (() => unknown) | undefined;
  readonly measured: (name: string, ms: number) => number;
  readonly seed: number | undefined;
  readonly epochMs: number;
  /** What `performance.now()` gives as the run begins. */
  readonly realStartMs = real.performanceNow();
  readonly uptimeMs = Math.ceil(this.realStartMs);
  readonly coverage: Coverage = {};
  readonly clock: Clock;
  readonly timers: Timers;
  readonly immediates = new Immediates(this);
  readonly pool: Pool;
  readonly kernel = new Kernel(this);
  readonly wakeups = new Wakeups();
  readonly handles = new Handles(this);
  readonly poll = new Poll(this);
  readonly pendingCallbacks: Operation[] = [];
  readonly closeCallbacks: Operation[] = [];
  /** Real work that has to end before the next poll can tell what is ready. */
  readonly beforePoll: (() => Promise<unknown>)[] = [];
  /** The same, for the rest of the run. */
  readonly beforeEveryPoll = new Set<() => Promise<unknown>>();
  /** Native timers that watch the loop. Each is told since when the loop has been free to run it. */
  readonly probes = new Set<(freeSinceMs: number) => void>();
  readonly #driver = new Driver(this);
  readonly #phases: Phases;
  readonly #isKeptAlive: boolean;
  readonly #cleanUps: (() => void)[] = [];
  readonly #locals = new Map<unknown, unknown>();
  #latencies: Latencies;
  #observer: LoopObserver | undefined;
  #program: Program | undefined;
  #operationCount = 0;
  #hasStopped = false;

  constructor(options: LoopOptions) {
    this.scheduler = options.scheduler;
    this.captureSite = options.captureSite;
    this.captureHandleSite = options.captureHandleSite ?? options.captureSite;
    this.measured = options.measured ?? noTime;
    this.seed = options.seed;
    this.epochMs = options.epochMs ?? real.dateNow();
    this.#latencies = options.latencies ?? USUAL_LATENCIES;
    this.#isKeptAlive = options.isKeptAlive ?? false;
    this.clock = options.createClock?.(this) ?? new ExactClock();
    this.timers = new Timers(this);
    this.pool = new Pool(this);
    this.#phases = new Phases(this, this.#driver, options.maxIdleWakes ?? 10_000);
  }

  get phase(): LoopPhase {
    return this.#phases.current;
  }

  get iteration(): number {
    return this.#phases.iteration;
  }

  /** The callback that is running, or ran last. */
  get running(): Operation | undefined {
    return this.#driver.running;
  }

  get callbackCount(): number {
    return this.#driver.callbackCount;
  }

  get operationCount(): number {
    return this.#operationCount;
  }

  get latencies(): Latencies {
    return this.#latencies;
  }

  get observer(): LoopObserver | undefined {
    return this.#observer;
  }

  get program(): Program | undefined {
    return this.#program;
  }

  get hasStopped(): boolean {
    return this.#hasStopped;
  }

  nextOperationId(): number {
    return ++this.#operationCount;
  }

  /** Replaces the observer. */
  observe(observer: LoopObserver | undefined): void {
    this.#observer = observer;
  }

  /** Names an operation in a question. */
  nameOf(operation: Operation): string {
    return this.#observer?.nameOf?.(operation) ?? operation.label;
  }

  /** Applies to the I/O that begins from now on. */
  useLatencies(latencies: Latencies): void {
    this.#latencies = latencies;
  }

  /** For when the iterations so far have only loaded the program. */
  countIterationsAsOne(): void {
    this.#phases.iteration = Math.min(1, this.iteration);
  }

  /** Begins in the next real check phase. What a callback throws reaches the real process as an uncaught exception. */
  start(program: Program): void {
    this.#program = program;
    this.#driver.start(this.#phases.live(program, new Callback(this, 'script', 'the script', () => program.main())));
  }

  /** Runs no further callback, and cleans up, latest first. */
  stop(): void {
    this.#hasStopped = true;
    this.#driver.stop();
    this.handles.wake();
    for (let cleanUp = this.#cleanUps.pop(); cleanUp; cleanUp = this.#cleanUps.pop()) cleanUp();
  }

  get hasOnlyTimers(): boolean {
    const queued = this.immediates.queue.length + this.pendingCallbacks.length + this.closeCallbacks.length;
    return (
      queued + this.beforePoll.length + this.beforeEveryPoll.size + this.handles.referenced.size === 0 &&
      this.timers.referencedCount > 0 &&
      this.poll.isQuiet
    );
  }

  get #hasWorkAtHand(): boolean {
    return this.immediates.referencedCount > 0 || this.pendingCallbacks.length > 0 || this.closeCallbacks.length > 0;
  }

  get isAlive(): boolean {
    return (
      this.timers.referencedCount > 0 ||
      this.#isKeptAlive ||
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
    return this.#driver.isDriving;
  }

  /** True while Node reports what a callback threw. */
  get hasJustThrown(): boolean {
    return this.#driver.isUndrained;
  }

  /** Makes a descriptor ready. Real callbacks from outside the simulation may call this too. */
  ready(request: EventRequest): void {
    this.kernel.ready(request);
    this.handles.wake();
  }

  /** A callback for the pending phase, as for a write that the kernel took at once. */
  pending(code: string, run: () => void): void {
    this.#enqueue(this.pendingCallbacks, new Callback(this, 'pending', code, run));
  }

  /** A callback for the close phase. */
  closing(code: string, run: () => void): void {
    this.#enqueue(this.closeCallbacks, new Callback(this, 'close', code, run));
  }

  /** Another native callback straight after this one and its drain, as when one readable socket gives two reads. */
  follow(code: string, run: () => void): void {
    this.#enqueue(this.#driver.followers, new Callback(this, this.phase === 'poll' ? 'kernel' : 'pending', code, run));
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
