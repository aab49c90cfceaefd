import { gapIn } from '../loop/coverage.ts';
import { mix } from '../loop/scheduler.ts';
import type { Session } from '../run/session.ts';
import { DEFAULT_MAX_CALLBACKS, type TimeBounds } from '../run/test.ts';
import type { ProgressLine } from './progress.ts';
import { instantly, strategyFor, withIoLatency } from './strategies.ts';
import { ScheduleTree } from './tree.ts';
import { endAlike, type FailedTrial, hasFailed, runTrial, type Trial } from './trial.ts';

export interface SamplePlan extends TimeBounds {
  readonly runs: number;
  readonly timeMs: number | undefined;
  readonly seed: number;
  readonly shard: { readonly index: number; readonly count: number };
  readonly maxCallbacks: number | undefined;
}

/** `timeout` is the test runner's. */
export type StopReason = 'complete' | 'runs' | 'timeMs' | 'timeout';

/** The search leaves the rest of the runner's timeout for shrinking. */
const SEARCH_SHARE = 0.6;
/** The fewest failures in a row from which to conclude that order is not the cause. */
export const LEAST_TO_CONDEMN = 20;
/** After the first run, a run is endless when it is this much longer than any that passed. */
const ENDLESS_FACTOR = 20;
const LEAST_ENDLESS_CALLBACKS = 200_000;
/** Until every order has been tried, I/O takes time in one run of this many. */
const TIMED_EVERY = 4;
/** For a shard's first run, which has not seen how many choices the body has. */
const GUESSED_STEPS = 20;

const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Tries schedules by turns of several strategies, never the same one twice, so that a small space is covered. */
export class ScheduleSampler {
  runs = 0;
  passing: Trial | undefined;
  failing: FailedTrial | undefined;
  failedAt = 0;
  readonly schedules = new Set<number>();
  readonly #session: Session;
  readonly #plan: SamplePlan;
  /** Every order has been tried, with the least time shown on the clocks. */
  #hasTriedAllOrders = false;
  readonly #orders = new ScheduleTree();
  /** The same with durations, which matter only to a body that can tell the time. */
  readonly #timings = new ScheduleTree();
  #isTimeVisible = false;
  #readsClock = false;
  #steps = 0;
  #longestPass = 0;
  #slowestMs = 0;

  constructor(session: Session, plan: SamplePlan) {
    this.#session = session;
    this.#plan = plan;
  }

  get tried(): string {
    return `${counted(this.runs, 'run')}, ${counted(this.schedules.size, 'distinct schedule')}`;
  }

  /** Why the runs so far may have missed a result, as a clause. */
  get gap(): string | undefined {
    if (!this.#hasTriedAllOrders) return gapIn(this.#session.coverage) ?? 'some orders were not tried';
    return this.#readsClock && !this.#timings.isExhausted
      ? 'it reads the clock, and some timings were not tried'
      : undefined;
  }

  /** Runs are numbered across all shards, and a run's number decides its seed and its strategy. */
  async run(progress: ProgressLine): Promise<StopReason> {
    const { shard, runs } = this.#plan;
    const { index, count } = shard;
    for (let number = index - 1; ; number += count) {
      if (this.failing && this.passing) return 'runs';
      const isInDoubt = this.failing && this.runs < LEAST_TO_CONDEMN;
      const bound = this.#timeBound() ?? (number >= runs && !isInDoubt ? 'runs' : undefined);
      if (bound) return bound;
      // Only the first shard begins with the ordinary schedule, which is the likeliest to pass.
      await this.#try(this.failing && index > 1 && this.runs === 1 ? 0 : number);
      if (this.#hasTriedAllOrders && (!this.#isTimeVisible || this.#timings.isExhausted)) return 'complete';
      progress.show(() => `${this.tried}, ${(this.#session.elapsedMs / 1000).toFixed(1)} s`);
    }
  }

  #timeBound(): 'timeMs' | 'timeout' | undefined {
    const { elapsedMs, allowedMs } = this.#session;
    if (this.runs === 0) return undefined;
    if (elapsedMs + this.#slowestMs > allowedMs * SEARCH_SHARE) return 'timeout';
    return elapsedMs >= (this.#plan.timeMs ?? Infinity) ? 'timeMs' : undefined;
  }

  async #try(number: number): Promise<void> {
    const { seed: searchSeed, maxCallbacks } = this.#plan;
    const seed = (mix(mix(0, searchSeed), 0) + number) % 2 ** 32;
    const endless = Math.max(LEAST_ENDLESS_CALLBACKS, this.#longestPass * ENDLESS_FACTOR);
    const conditions = {
      seed,
      maxLatencies: this.#plan.maxLatencies,
      maxStallMs: this.#plan.maxStallMs,
      maxCallbacks: maxCallbacks ?? (this.runs === 0 ? DEFAULT_MAX_CALLBACKS : endless),
    };
    const steps = this.#steps || GUESSED_STEPS;
    const strategy = strategyFor(number, seed, steps);
    const isTimed = this.#isTimeVisible && (this.#hasTriedAllOrders || this.runs % TIMED_EVERY === 0);
    const tree = isTimed ? this.#timings : this.#orders;
    const scheduler = isTimed ? tree.steer(withIoLatency(strategy, seed, steps)) : instantly(tree.steer(strategy));
    const startedMs = this.#session.elapsedMs;
    const trial = await runTrial(this.#session, conditions, scheduler);
    tree.endRun();
    // The first run also loads and compiles the code.
    if (this.runs++ > 0) this.#slowestMs = Math.max(this.#slowestMs, this.#session.elapsedMs - startedMs);
    this.schedules.add(trial.recorder.fingerprint);
    this.#steps += (trial.recorder.choiceCount - this.#steps) / this.runs;
    this.#isTimeVisible ||= trial.clockUse !== undefined && trial.recorder.hasMetDuration;
    this.#readsClock ||= trial.clockUse === 'read' && trial.recorder.hasMetDuration;
    this.#hasTriedAllOrders = this.#orders.isExhausted && !gapIn(this.#session.coverage);
    if (!hasFailed(trial)) {
      this.passing ??= trial;
      this.#longestPass = Math.max(this.#longestPass, trial.callbacks);
    } else if (!this.failing) {
      this.failing = trial;
      this.failedAt = this.runs;
    } else if (trial.failure.kind === 'endless' && endAlike(trial, this.failing)) {
      // The shorter one is quicker to repeat.
      this.failing = trial;
    }
  }
}
