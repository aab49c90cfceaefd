import { LoopscopeError } from '../../model/errors.ts';
import { currentLoop } from '../host/active-run.ts';
import { runningTest } from '../host/runners/detect.ts';
import type { RunnerState, RunningTest } from '../host/runners/running-test.ts';
import { addCoverage, type Coverage } from '../loop/coverage.ts';
import { real } from '../node/real.ts';
import type { OutsideWait } from './outside-promises.ts';
import type { RunOutcome } from './run-outcome.ts';
import type { RunPlan } from './run-plan.ts';
import { Run } from './run.ts';
import type { Test } from './test.ts';

/** A run is stopped at this share of the test's timeout, so that it can say why before the runner does. */
const ABORT_SHARE = 0.92;
/** However late in its test a search begins, it counts on this share of the timeout. */
const LEAST_SHARE = 0.25;
/** A real timer that is due within this share of the timeout is neither the runner's nor the one that stops a run. */
const SURELY_EARLIER = 0.8;
/** With something real in it, a schedule may end another way once or twice by chance. */
const OUTSIDE_TRIES = 5;
const MAX_LOST_TIMERS = 5;
const MAX_TIMER_MS = 2 ** 31 - 1;

let holder: Session | undefined;
let isWatchingExit = false;
let lostTimers: string[] = [];

const timedOut = (wait: string) =>
  new LoopscopeError(
    'LOOPSCOPE_TIMEOUT',
    `The test's timeout is used up, and a run is not done.${wait}\n` +
      'Give the test a longer timeout, unless something here never ends.',
  );

export const isTimeout = (error: unknown): boolean =>
  error instanceof LoopscopeError && error.code === 'LOOPSCOPE_TIMEOUT';

/** A run that returned still fails if the test runner would fail it, as for a wrong count of assertions. */
function judgedBy(outcome: RunOutcome, state: RunnerState): RunOutcome {
  const error = state.endRun(outcome.failure !== undefined);
  return outcome.failure || error === undefined ? outcome : { ...outcome, failure: { kind: 'throw', error } };
}

/** A process that exits with a simulation under way has not shown that its test passes. */
function failIfUnfinished(code: number): void {
  if (!holder || code !== 0) return;
  process.stderr.write(
    'loopscope: The process exited before a simulation had ended. Await it. [LOOPSCOPE_UNFINISHED]\n',
  );
  process.exitCode = 1;
}

/** One call of `simulate` or `explore`. It has the process to itself, and makes its runs one after another. */
export class Session {
  readonly test: Test;
  /** The name that the runner gives the test, if there is a runner. */
  readonly testName: string | undefined;
  /** The real time that the runner's timeout left when the session began. */
  readonly allowedMs: number;
  /** What all of its runs together have met. */
  readonly coverage: Coverage = {};
  readonly #running: RunningTest | undefined;
  readonly #startedAt = real.performanceNow();
  #runnerStates: RunnerState[] | undefined;
  #run: Run | undefined;
  #abortReason: ((wait: string) => unknown) | undefined;
  #leftTimers: readonly string[] = [];
  #outsideWait: OutsideWait | undefined;
  #hasSeenDeadlock = false;
  #onEnd: (() => void) | undefined;

  private constructor(test: Test) {
    const running = test.driven ? undefined : runningTest(test.realm);
    this.test = test;
    if (test.allow?.connections || test.allow?.childProcesses) this.coverage.outside = 'what `allow` lets it reach';
    this.#running = running;
    this.#outsideWait = {
      isAlways: Boolean(running ?? test.driven),
      leftMs: () => this.allowedMs * SURELY_EARLIER - this.elapsedMs,
      onInVain: () => (this.#outsideWait = undefined),
    };
    this.testName = test.driven?.name ?? running?.name;
    this.allowedMs = running
      ? Math.max(running.timeoutMs - running.spentMs, running.timeoutMs * LEAST_SHARE)
      : Infinity;
  }

  static async hold<T>(
    test: Test,
    signal: AbortSignal | undefined,
    work: (session: Session) => Promise<T>,
  ): Promise<T> {
    const session = new Session(test);
    while (holder) await holder.#makeWay();
    if (signal?.aborted) throw signal.reason;
    const onAbort = () => session.#abort(() => signal?.reason);
    const timeout = session.#armTimeout();
    signal?.addEventListener('abort', onAbort);
    holder = session;
    if (!isWatchingExit) process.on('exit', failIfUnfinished);
    isWatchingExit = true;
    try {
      return await work(session);
    } finally {
      holder = undefined;
      if (session.#leftTimers.length > 0)
        lostTimers = [...new Set([...session.#leftTimers, ...lostTimers])].slice(0, MAX_LOST_TIMERS);
      if (timeout) real.clearTimeout(timeout);
      signal?.removeEventListener('abort', onAbort);
      session.#onEnd?.();
    }
  }

  /** Something real takes part, so the same schedule may not give the same run. */
  get touchedOutside(): boolean {
    return this.coverage.outside !== undefined;
  }

  get triesToRepeat(): number {
    return this.touchedOutside ? OUTSIDE_TRIES : 1;
  }

  get elapsedMs(): number {
    return real.performanceNow() - this.#startedAt;
  }

  /** Rejects if the run could not be judged, as after an escape. */
  run(plan: RunPlan): Promise<RunOutcome> {
    if (this.#running?.isOver()) this.#abortReason ??= timedOut;
    if (this.#abortReason) return Promise.reject(this.#abortReason(''));
    const context = {
      running: this.#running,
      isImpatient: this.#hasSeenDeadlock && !this.touchedOutside,
      outsideWait: this.#outsideWait,
      lostTimers,
    };
    const states = plan.isOnly ? [] : (this.#runnerStates ??= this.#running?.captureState() ?? []);
    for (const state of states) state.beginRun();
    return new Promise((resolve, reject) => {
      this.#run = new Run(this.test, plan, context, (ended) => {
        const outcome = states.reduce(judgedBy, ended);
        const { failure } = outcome;
        this.#leftTimers = outcome.leftTimers;
        this.#run = undefined;
        addCoverage(this.coverage, outcome.coverage);
        this.#hasSeenDeadlock ||= failure?.kind === 'deadlock';
        if (failure?.kind === 'fatal') reject(failure.error);
        else resolve(outcome);
      });
    });
  }

  /** One test that timed out must not fail the next as well. */
  #makeWay(): Promise<void> {
    if (currentLoop() || this.#onEnd || !this.#running?.isOver()) {
      throw new LoopscopeError(
        'LOOPSCOPE_OVERLAP',
        'Another simulation is running in this process. Await each simulate() and explore(), ' +
          'do not nest them, and do not run their tests concurrently.',
      );
    }
    this.#abort(timedOut);
    return new Promise((resolve) => (this.#onEnd = resolve));
  }

  #armTimeout(): NodeJS.Timeout | undefined {
    const timeoutMs = this.#running?.timeoutMs ?? Infinity;
    return timeoutMs > MAX_TIMER_MS ? undefined : real.setTimeout(() => this.#abort(timedOut), timeoutMs * ABORT_SHARE);
  }

  #abort(reason: (wait: string) => unknown): void {
    this.#abortReason ??= reason;
    this.#run?.abort(reason);
  }
}
