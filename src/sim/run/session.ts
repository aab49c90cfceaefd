import { LoopscopeError } from '../../model/errors.ts';
import { real } from '../loop/real.ts';
import type { Test } from './options.ts';
import { type Outcome, Run, type RunPlan } from './run.ts';
import { runningTest } from './runner.ts';

/** A run is stopped at this share of the time that the test has left, so that it can say why before the runner does. */
const ABORT_SHARE = 0.92;
const MAX_TIMER_MS = 2 ** 31 - 1;

let isOccupied = false;

/** One call of `simulate` or `explore`. It has the process to itself, and makes its runs one after another. */
export class Session {
  readonly test: Test;
  /** The name that the runner gives the test, if there is a runner. */
  readonly testName: string | undefined;
  /** The real time that the runner's timeout left when the session began. */
  readonly allowedMs: number;
  /** Something real takes part, so the same schedule may not give the same run. */
  touchedOutside: boolean;
  readonly #startedAt = real.performanceNow();
  #run: Run | undefined;
  #abortReason: ((wait: string) => unknown) | undefined;
  #hasSeenDeadlock = false;

  private constructor(test: Test) {
    const running = runningTest(test.realm);
    this.test = test;
    this.touchedOutside = Boolean(test.allow?.connections || test.allow?.childProcesses);
    this.testName = running?.name;
    this.allowedMs = running?.remainingMs ?? Infinity;
  }

  static async hold<T>(
    test: Test,
    signal: AbortSignal | undefined,
    work: (session: Session) => Promise<T>,
  ): Promise<T> {
    if (isOccupied) {
      throw new LoopscopeError(
        'LOOPSCOPE_OVERLAP',
        'Another simulation is running in this process. Await each simulate() and explore(), ' +
          'do not nest them, and do not run their tests concurrently.',
      );
    }
    if (signal?.aborted) throw signal.reason;
    const session = new Session(test);
    const onAbort = () => session.#abort(() => signal?.reason);
    const timeout = session.#armTimeout();
    signal?.addEventListener('abort', onAbort);
    isOccupied = true;
    try {
      return await work(session);
    } finally {
      isOccupied = false;
      real.clearTimeout(timeout);
      signal?.removeEventListener('abort', onAbort);
    }
  }

  get elapsedMs(): number {
    return real.performanceNow() - this.#startedAt;
  }

  /** Rejects if the run could not be judged, as after an escape. */
  async run(plan: RunPlan): Promise<Outcome> {
    if (this.#abortReason) throw this.#abortReason('');
    const isImpatient = this.#hasSeenDeadlock && !this.touchedOutside;
    const outcome = await new Promise<Outcome>((resolve) => {
      this.#run = new Run(this.test, plan, isImpatient, resolve);
    });
    this.#run = undefined;
    this.touchedOutside ||= outcome.touchedOutside;
    this.#hasSeenDeadlock ||= outcome.failure?.kind === 'deadlock';
    if (outcome.failure?.kind === 'fatal') throw outcome.failure.error;
    return outcome;
  }

  #armTimeout(): NodeJS.Timeout | undefined {
    if (this.allowedMs > MAX_TIMER_MS) return undefined;
    const reason = (wait: string) =>
      new LoopscopeError(
        'LOOPSCOPE_TIMEOUT',
        `The test runner's timeout is about to pass, and a run is not done.${wait}\n` +
          'Give the test a longer timeout, unless the list shows something that never ends.',
      );
    return real.setTimeout(() => this.#abort(reason), Math.max(1, this.allowedMs * ABORT_SHARE));
  }

  #abort(reason: (wait: string) => unknown): void {
    this.#abortReason ??= reason;
    this.#run?.abort(reason);
  }
}

export const isTimeout = (error: unknown): boolean =>
  error instanceof LoopscopeError && error.code === 'LOOPSCOPE_TIMEOUT';
