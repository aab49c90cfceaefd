import { LoopscopeError } from '../../model/errors.ts';
import { escapesUnlessAdopted } from '../bindings/adopt.ts';
import { refreshBindings } from '../bindings/install.ts';
import { type ActiveRun, enterRun, leaveRun } from '../host/active-run.ts';
import { setAccess } from '../host/policy.ts';
import { ProcessErrors } from '../host/process-errors.ts';
import type { RunningTest } from '../host/runners/running-test.ts';
import { awaitVitestImports } from '../host/runners/vitest.ts';
import { noteSettlements } from '../host/served-call.ts';
import { captureSite, currentOrigin, detailedSites, noteTickSite } from '../host/site.ts';
import { Loop, type LoopOptions, type Program } from '../loop/loop.ts';
import type { Choice, Scheduler } from '../loop/scheduler.ts';
import { forReal, real } from '../node/real.ts';
import { allowsEscape, awaitEscape, escapeError } from './escapes.ts';
import { awaitOutsidePromises, type OutsideWait } from './outside-promises.ts';
import { clockUseOf, type Failure, type RunOutcome } from './run-outcome.ts';
import type { RunPlan } from './run-plan.ts';
import type { SiteBudget } from './site-budget.ts';
import type { Test } from './test.ts';
import { clockWithin, latenciesUpTo } from './time-model.ts';
import { describeTimers, describeWait, PendingPromises } from './waiting.ts';

/** What a run is told by its session. */
export interface RunContext {
  readonly running: RunningTest | undefined;
  /** An earlier run has shown that nothing real comes to the rescue of a blocked body. */
  readonly isImpatient: boolean;
  /** Absent once an earlier run has waited in vain for a promise from outside. */
  readonly outsideWait: OutsideWait | undefined;
  /** The labels of timers that earlier sessions left set. */
  readonly lostTimers: string[];
}

/** The real time that a body with nothing left to wait for gets, in case it awaits something from outside. */
const RESCUE_MS = 250;
const ABORT_TEARDOWN_MS = 100;
/** What a body that has already failed may use to reach its `finally` blocks. */
const CALLBACKS_AFTER_FAILURE = 10_000;
const TEARDOWN_CALLBACKS = 100_000;
const ERRORS_AFTER_FAILURE = 100;
const WIND_DOWN_ITERATIONS = 200;
const END = 'the end of the test';
/** In a long run, sites are captured for this many callbacks at either end. */
const SITE_WINDOW = 10_000;

/** One execution of a test under one schedule. */
export class Run implements Program, ActiveRun, Scheduler {
  readonly loop: Loop;
  readonly #test: Test;
  readonly #plan: RunPlan;
  readonly #session: RunContext;
  readonly #done: (outcome: RunOutcome) => void;
  readonly #errors: ProcessErrors;
  readonly #detailedSite: (() => unknown) | undefined;
  readonly #promises: PendingPromises | undefined;
  readonly #recheckOutside: (() => void) | undefined;
  readonly #budgetedSites: { stack?: string }[] = [];
  #stage: 'body' | 'teardown' | 'wind-down' | 'over' = 'body';
  #failure: Failure | undefined;
  #errorCount = 0;
  #context: unknown;
  #value: unknown;
  #callbackLimit: number;
  #verdictAt: number | undefined;
  #isBlocked = false;
  #realTimer: NodeJS.Timeout | undefined;

  constructor(test: Test, plan: RunPlan, context: RunContext, done: (outcome: RunOutcome) => void) {
    this.#test = test;
    this.#plan = plan;
    const { running, outsideWait } = context;
    this.#session = context;
    this.#done = done;
    this.#callbackLimit = plan.maxCallbacks;
    this.loop = new Loop(this.#loopOptions());
    this.#detailedSite = plan.withSites ? detailedSites(this.loop, test.realm.Error) : undefined;
    if (test.allow) setAccess(this.loop, test.allow);
    this.loop.observe(plan.watch?.(this.loop));
    this.#errors = new ProcessErrors(this.loop, test.realm.process, running, (kind, error) =>
      this.#caught(kind, error),
    );
    const { captureHandleSite } = this.loop;
    this.#promises = captureHandleSite && new PendingPromises(captureHandleSite);
    if (plan.withSites && test.allow) noteSettlements(this.loop, this.#promises!.siteOf);
    this.#recheckOutside = outsideWait && awaitOutsidePromises(this.loop, outsideWait);
    awaitVitestImports(test.realm, this.loop);
    running?.joinRun?.(this.loop);
    refreshBindings(plan.seed !== undefined);
    enterRun(this, () => this.loop.start(this));
  }

  #loopOptions(): LoopOptions {
    const plan = this.#plan;
    const { scheduler, withSites, siteBudget } = plan;
    return {
      seed: plan.seed,
      epochMs: this.#test.epochMs,
      isKeptAlive: true,
      captureSite: withSites ? () => this.#captureSite() : undefined,
      captureHandleSite: siteBudget?.left ? () => this.#captureWithin(siteBudget) : undefined,
      scheduler: scheduler && this,
      latencies: scheduler && latenciesUpTo(plan.maxLatencies),
      createClock: scheduler && (plan.createClock ?? ((loop) => clockWithin(loop, plan))),
    };
  }

  #captureWithin(budget: SiteBudget): unknown {
    if (budget.left === 0) return undefined;
    if (--budget.left === 0) this.#promises?.stop();
    const site = this.#captureSite();
    if (site) this.#budgetedSites.push(site);
    return site;
  }

  #captureSite(): unknown {
    const count = this.loop.callbackCount;
    // The test's own start would point at the call of simulate or explore.
    const isWanted = count > 0 && (count < SITE_WINDOW || count > this.#plan.maxCallbacks - SITE_WINDOW);
    if (!isWanted || this.#verdictAt !== undefined) return undefined;
    return this.#detailedSite?.() ?? captureSite(this.#test.realm.Error, currentOrigin());
  }

  choose(choice: Choice): number {
    if (this.#verdictAt === undefined) return this.#plan.scheduler!.choose(choice);
    if (!this.#failure && choice.alternatives.filter(({ id }) => id > 0).length > 1)
      this.loop.coverage.bound ??= 'it ended with I/O under way, whose order was not varied';
    return 0;
  }

  main(): void {
    void this.#runBody();
  }

  async #runBody(): Promise<void> {
    const { beforeEach, body } = this.#test;
    try {
      for (const setUp of beforeEach) this.#context = (await setUp()) ?? this.#context;
      this.#value = await body(this.#context);
    } catch (error) {
      if (this.#stage === 'body') this.#fail('throw', error);
    }
    this.#tearDown();
  }

  failed(error: Error): void {
    // It outranks an earlier failure, which it may well explain.
    if (this.#failure?.kind !== 'fatal') this.#failure = undefined;
    this.#fail('fatal', error);
    this.#nextCallback(() => this.#tearDown());
  }

  /** Ends the run from outside. `reason` is given an account of what the body was waiting for. */
  abort(reason: (wait: string) => unknown): void {
    if (this.#stage === 'over') return;
    this.failed(reason(this.#describeWait()) as Error);
    this.#inRealTime(ABORT_TEARDOWN_MS, () => this.#finish());
  }

  yielding(): void {
    this.#recheckOutside?.();
    if (this.loop.callbackCount < this.#callbackLimit) return;
    this.#giveUp(
      'endless',
      `it has run ${this.#plan.maxCallbacks.toLocaleString('en')} callbacks, and is still not done`,
      'Stop what repeats, or raise `maxCallbacks` if the test needs more.',
    );
  }

  ended(): void {
    this.#isBlocked = true;
    const mayBeRescued = !this.#failure && (!this.#session.isImpatient || this.loop.coverage.outside !== undefined);
    this.#inRealTime(mayBeRescued ? RESCUE_MS : 0, () => {
      const advice = Object.hasOwn(this.#test.realm.setTimeout, 'clock')
        ? 'Fake timers are installed, and nothing advances them. Remove them: the simulation has virtual time already.'
        : 'Find what should have settled that promise. If it was started outside the simulation, start it inside.';
      this.#giveUp('deadlock', 'nothing that could wake it will ever happen', advice);
    });
  }

  resumedFromOutside(): void {
    this.loop.coverage.outside ??= 'a promise from outside the simulation';
    this.#wake();
  }

  tickQueued(tick: object): void {
    noteTickSite(tick, this.loop.captureHandleSite?.());
  }

  resourceCreated(type: string, resource: object, asyncId: number): void {
    if (!escapesUnlessAdopted(this.loop, type, resource)) return;
    if (allowsEscape(this.#test, type)) awaitEscape(this.loop, type, asyncId);
    else this.failed(escapeError(this.#test, type));
  }

  #describeWait(): string {
    const hint =
      this.#plan.siteBudget?.left === 0 ? '\nLines may be missing here. To see them all, pass { stacks: true }.' : '';
    return describeWait(this.loop, this.#promises, this.#session.lostTimers) + hint;
  }

  #giveUp(kind: 'deadlock' | 'endless', reason: string, advice: string): void {
    if (!this.#failure) {
      const subject = this.#stage === 'body' ? 'The body' : 'An afterEach hook';
      const message = `Deadlock. ${subject} can never finish: ${reason}.${this.#describeWait()}\n${advice}`;
      this.#fail(kind, new LoopscopeError('LOOPSCOPE_DEADLOCK', message));
    }
    this.#moveOn();
  }

  #caught(kind: 'exception' | 'rejection', error: unknown): void {
    this.#fail(kind, error);
    if (++this.#errorCount % ERRORS_AFTER_FAILURE === 0) this.#moveOn();
  }

  #fail(kind: Failure['kind'], error: unknown): void {
    if (this.#failure || this.#stage === 'over') return;
    this.#failure = { kind, error };
    this.#reachVerdict();
    this.#callbackLimit = this.loop.callbackCount + CALLBACKS_AFTER_FAILURE;
  }

  /** What follows is tidying up: it takes the ordinary schedule, and is no part of the record. */
  #reachVerdict(): void {
    this.#verdictAt ??= this.loop.callbackCount;
    this.loop.observe(undefined);
  }

  /** Leaves a stage that will not end by itself. */
  #moveOn(): void {
    if (this.#stage !== 'body' || this.#test.afterEach.length === 0) return this.#finish();
    this.#nextCallback(() => this.#tearDown());
  }

  #tearDown(): void {
    if (this.#stage !== 'body') return;
    this.#stage = 'teardown';
    if (this.#test.afterEach.length === 0) return this.#beginWindDown();
    if (this.#failure) this.#callbackLimit = this.loop.callbackCount + TEARDOWN_CALLBACKS;
    void this.#runAfterEach().then(() => this.#beginWindDown());
  }

  async #runAfterEach(): Promise<void> {
    for (const tearDown of this.#test.afterEach) {
      try {
        await tearDown(this.#context);
      } catch (error) {
        this.#fail('throw', error);
      }
    }
  }

  #beginWindDown(): void {
    if (this.#stage !== 'teardown') return;
    this.#stage = 'wind-down';
    this.#reachVerdict();
    const windDown = () => this.#windDown(WIND_DOWN_ITERATIONS);
    // Rejections that nobody handles are reported only when this drain ends.
    if (this.loop.isDriving) this.loop.follow(END, windDown);
    else this.#nextCallback(windDown);
  }

  /**
   * I/O that is under way may finish, so that libraries are not left halfway and its errors are heard. No time passes
   * for it: timers that the body left behind never fire.
   */
  #windDown(iterationsLeft: number): void {
    const { poll, immediates, pendingCallbacks, closeCallbacks } = this.loop;
    const isBusy = !poll.isQuiet || immediates.referencedCount + pendingCallbacks.length + closeCallbacks.length > 0;
    if (isBusy && iterationsLeft > 0) this.#nextCallback(() => this.#windDown(iterationsLeft - 1));
    else this.#finish();
  }

  /** Runs `action` on the virtual loop, after the current drain and before any time passes. */
  #nextCallback(action: () => void): void {
    if (this.#stage === 'over') return;
    this.loop.closing(END, action);
    this.#wake();
  }

  #wake(): void {
    if (!this.#isBlocked) return this.loop.handles.wake();
    this.#isBlocked = false;
    forReal(() => real.clearTimeout(this.#realTimer));
    this.loop.start({
      main() {},
      failed: (error) => this.failed(error),
      yielding: () => this.yielding(),
      ended: () => this.ended(),
    });
  }

  #inRealTime(ms: number, action: () => void): void {
    forReal(() => {
      real.clearTimeout(this.#realTimer);
      this.#realTimer = real.setTimeout(action, ms);
    });
  }

  #finish(): void {
    if (this.#stage === 'over') return;
    this.#stage = 'over';
    const { loop } = this;
    const leftTimers = describeTimers(loop);
    // Until its text is replaced, a stack holds each frame's `this`, and so sockets that have to be collected.
    for (const site of this.#budgetedSites) site.stack = '';
    loop.stop();
    leaveRun();
    if (this.#realTimer) real.clearTimeout(this.#realTimer);
    this.#promises?.release();
    this.#errors.restore();
    this.#done({
      failure: this.#failure,
      value: this.#value,
      callbacks: this.#verdictAt ?? loop.callbackCount,
      clockUse: clockUseOf(loop.clock),
      coverage: loop.coverage,
      leftTimers,
    });
  }
}
