import Module from 'node:module';
import process from 'node:process';
import { inspect } from 'node:util';
import type { IoKind } from '../../model/trace.ts';
import {
  type ActiveRun,
  BranchScheduler,
  captureSite,
  captureStack,
  type Choice,
  enterRun,
  escapesUnlessAdopted,
  installLoaderHooks,
  IoOperation,
  type Latencies,
  Loop,
  type LoopObserver,
  nativeBinding,
  type Operation,
  type Program,
  ReadPruning,
  real,
  type Scheduler,
  siteOf,
  STARVING_JOBS,
  StateNamer,
  together,
  TraceRecorder,
  UncertainClock,
  USUAL_LATENCIES,
} from '../../sim/api/enumerate.ts';
import type { Problem, RunRequest, RunResult, ScriptSettings } from '../protocol.ts';
import { Output } from './output.ts';
import { WorkMeter } from './work-meter.ts';
import * as problems from './problems.ts';

const MAX_FORKS = 2000;
const MAX_LINES = 50_000;
const MAX_OUTPUT_BYTES = 16 << 20;
const UNSETTLED_AWAIT_CODE = 13;
/** It changes every field of a date, and is odd. */
const DATE_SKEW_MS = Date.UTC(1971, 1, 4, 13, 31, 31, 517);

/** From Node 22 on, native code looks at this promise after the `exit` event. */
function isEntryUnsettled(): boolean {
  const { privateSymbols } = nativeBinding('util');
  const slot = privateSymbols.entry_point_promise_private_symbol;
  const promise = slot && (globalThis as Record<symbol, unknown>)[slot];
  return promise !== undefined && inspect(promise, { depth: 0 }).includes('<pending>');
}

/** One run of the script under one schedule, from its first line to its exit code. */
export class ScriptRun implements Program, ActiveRun, Scheduler, LoopObserver {
  readonly loop: Loop;
  readonly ownsProcess = true;
  readonly #settings: ScriptSettings;
  readonly #request: RunRequest;
  readonly #done: (result: RunResult) => void;
  readonly #clock: UncertainClock;
  readonly #states: StateNamer;
  readonly #scheduler: BranchScheduler;
  readonly #pruning: ReadPruning | undefined;
  readonly #meter: WorkMeter;
  readonly #output: Output;
  readonly #ioKinds = new Set<IoKind>();
  readonly #varying: number[] = [];
  readonly #recorder: TraceRecorder | undefined;
  /** Node is still reading the entry's modules, which is no part of the script's own behaviour. */
  #isLoading = false;
  #hasBegun = false;
  #glancesBefore = 0;
  #callbackBeganAt = 0;

  constructor(settings: ScriptSettings, request: RunRequest, done: (result: RunResult) => void) {
    const { seed, epochMs, stallMs } = settings;
    this.#settings = settings;
    this.#request = request;
    this.#done = done;
    const loop = new Loop({
      seed,
      epochMs: request.skewsClock ? epochMs + DATE_SKEW_MS : epochMs,
      latencies: this.#latencies,
      measured: (name, ms) => this.#meter.measured(name, ms),
      scheduler: this,
      maxIdleWakes: 100,
      createClock: (owner) => new UncertainClock(owner, { stallMs }),
      captureHandleSite: () => captureSite(),
    });
    this.loop = loop;
    this.#clock = loop.clock as UncertainClock;
    this.#states = new StateNamer(loop, this.#clock);
    this.#scheduler = new BranchScheduler(request.branch, (choice) => this.#states.nameAt(choice), MAX_FORKS);
    this.#pruning = request.prunesReads ? new ReadPruning(loop) : undefined;
    this.#meter = new WorkMeter(loop, this.#clock, request.measurements);
    this.#recorder = request.tracedSteps ? new TraceRecorder(loop, request.tracedSteps) : undefined;
    this.#output = new Output(
      (stream, text) => this.#printed(stream, text),
      (stream, unfinished) => {
        if (unfinished) this.#recorder?.printedPart(stream, unfinished.length);
        this.#limitOutput();
      },
    );
    this.#observe();
  }

  start(): void {
    this.#output.open();
    installLoaderHooks();
    enterRun(this, () => this.loop.start(this));
  }

  resumedFromOutside(): void {
    this.loop.handles.wake();
  }

  resourceCreated(type: string, resource: object): void {
    if (escapesUnlessAdopted(this.loop, type, resource)) this.stop(problems.escapeProblem(type));
  }

  get #latencies(): Latencies {
    return { ...USUAL_LATENCIES, ...this.#settings.latencies };
  }

  #observe(): void {
    const observers = [this.#meter, this, this.#states, this.#pruning, this.#recorder].filter(
      (each) => each !== undefined,
    );
    this.loop.observe(together(observers));
  }

  main(): void {
    Module.runMain(this.#settings.script);
    // A CommonJS script has run by now. Node 20 has only begun to read an ES module.
    if (this.#hasBegun || process.mainModule?.loaded) return;
    this.#isLoading = true;
    this.#meter.after();
    this.loop.useLatencies(USUAL_LATENCIES);
    this.loop.observe(undefined);
  }

  moduleBodyBegins(): void {
    // A CommonJS script that is running, or has run, is loading a module of its own.
    if (this.#hasBegun || (process.mainModule && !this.#isLoading)) return;
    this.#hasBegun = true;
    this.#isLoading = false;
    this.loop.useLatencies(this.#latencies);
    this.loop.countIterationsAsOne();
    this.#observe();
    this.#meter.moduleBodyBegins();
    this.#recorder?.moduleBodyBegins();
  }

  choose(choice: Choice): number {
    // Of the choices in loading, only one before the loop starts matters: it decides the phase in which the script begins.
    if ((this.#isLoading && this.loop.phase !== 'main') || this.loop.hasStopped) return 0;
    const foregone = this.#pruning?.answer(choice);
    if (foregone !== undefined) return foregone;
    const answer = this.#scheduler.choose(choice);
    this.#states.chose(choice, answer);
    this.#recorder?.chose(choice, answer);
    return answer;
  }

  before(operation: Operation): void {
    if (operation instanceof IoOperation) this.#ioKinds.add(operation.io);
    if (this.#request.skewsClock && this.#clock.wasRead) this.#clock.skewBy(1);
    this.#callbackBeganAt = real.performanceNow();
    this.#glancesBefore = this.#clock.glanceCount;
  }

  after({ kind }: Operation): void {
    this.#output.collectStray();
    const { timers, clock } = this.loop;
    // Starting the loop usually takes Node long enough for a timer of 1 ms.
    if (kind === 'script' && timers.first && clock.timeOf(timers.first) === Math.floor(clock.now) + 1)
      this.#clock.suppose(1);
  }

  yielding(): void {
    const { maxCallbacks } = this.#settings;
    if (this.loop.callbackCount < maxCallbacks) return;
    const limit = `${maxCallbacks.toLocaleString('en')} callbacks (--max-callbacks)`;
    this.stop(problems.repeatingProblem(this.loop, this.#recorder?.currentSite, limit));
  }

  get beforeExit(): (() => void) | undefined {
    if (process.listenerCount('beforeExit') === 0) return undefined;
    return () => process.emit('beforeExit', Number(process.exitCode ?? 0));
  }

  /** After the `exit` event its microtasks run and its ticks do not, so a tick queued ahead of them marks the end. */
  exit(): void {
    queueMicrotask(() => {
      process.nextTick(() => {
        const code = Number(process.exitCode ?? 0);
        this.#finish(code === 0 && isEntryUnsettled() ? UNSETTLED_AWAIT_CODE : code, false);
      });
      // Node's own flag, under which a later `process.exit` or throw does not emit the event again.
      Object.assign(process, { _exiting: true });
      process.emit('exit', Number(process.exitCode ?? 0));
    });
  }

  ended(): void {
    this.#finish(0, false, problems.blockedProblem(this.loop));
  }

  failed(error: Error): void {
    this.stop(problems.refusalProblem(error));
  }

  /** `process.exit` has emitted its event. */
  exited(code: number): void {
    this.#finish(code, true);
  }

  /** Nothing handled the error, and Node has emitted `exit`. */
  crashed(error: unknown): void {
    const problem = problems.syntaxProblem(error);
    if (!problem) this.#output.write('stderr', Buffer.from(problems.fatalErrorText(error)));
    this.#finish(Number(process.exitCode ?? 1), true, problem);
  }

  timedOut(): void {
    const { timeoutMs } = this.#settings;
    const isTurning = this.loop.isDriving && real.performanceNow() - this.#callbackBeganAt < timeoutMs / 10;
    if (!isTurning) return this.stop(problems.stuckProblem(this.loop, this.#recorder, timeoutMs));
    this.stop(problems.repeatingProblem(this.loop, this.#recorder?.currentSite, `${timeoutMs / 1000} s (--timeout)`));
  }

  stop(problem: Problem): void {
    this.#finish(1, true, problem);
  }

  #printed(stream: 'stdout' | 'stderr', text: string): void {
    const varies = this.#clock.glanceCount > this.#glancesBefore || this.loop.coverage.randomness !== undefined;
    if (varies && stream === 'stdout') this.#varying.push(this.#output.lines.stdout.length - 1);
    this.#recorder?.printed(stream, text, varies);
  }

  #limitOutput(): void {
    const { lines, byteCount } = this.#output;
    if (lines.stdout.length + lines.stderr.length <= MAX_LINES && byteCount <= MAX_OUTPUT_BYTES) return;
    const recorder = this.#recorder;
    if (recorder && recorder.jobsInDrain > STARVING_JOBS) return this.stop(problems.starvedProblem(recorder));
    const limit =
      byteCount > MAX_OUTPUT_BYTES ? '16 MB of output' : `${MAX_LINES.toLocaleString('en')} lines of output`;
    this.stop(problems.repeatingProblem(this.loop, recorder?.currentSite ?? siteOf(captureStack()), limit));
  }

  #finish(exitCode: number, isLast: boolean, problem?: Problem): void {
    if (this.loop.hasStopped) return;
    this.#output.close();
    const { coverage } = this.loop;
    if (this.#scheduler.forks.length >= MAX_FORKS)
      coverage.bound ??= `only the first ${MAX_FORKS} choices of a run were varied`;
    if (this.#isLoading && !isLast) coverage.bound ??= 'the script never began to run';
    const result: RunResult = {
      ...this.#output.lines,
      exitCode: exitCode & 0xff,
      problem,
      varying: this.#varying,
      forks: this.#scheduler.forks,
      hasDiverged: this.#scheduler.hasDiverged,
      pruningWasUnsound: this.#pruning?.pruningWasUnsound,
      coverage,
      ioKinds: [...this.#ioKinds],
      hasReadClock: this.#clock.wasRead,
      trace: this.#recorder?.finish(),
      measurements: this.#request.measurements ? undefined : this.#meter.measurements,
      isLast,
    };
    this.loop.stop();
    this.#done(result);
  }
}
