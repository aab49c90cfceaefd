import { mix } from './loop/scheduler.ts';
import {
  DEFAULT_MAX_CALLBACKS,
  type ExploreOptions,
  type MaxLatencies,
  maxLatenciesOf,
  parseShard,
} from './run/options.ts';
import type { Session } from './run/session.ts';
import { Progress } from './search/progress.ts';
import { instantly, strategyFor, unhurried } from './search/strategies.ts';
import { ScheduleTree } from './search/tree.ts';
import { endAlike, type FailedTrial, hasFailed, repeat, runTrial, type Trial } from './search/trial.ts';
import { reportRace } from './search/verdict.ts';

/** What a search that found nothing has tried. */
export interface Exploration {
  runs: number;
  /** How many of the runs differed in their choices. */
  schedules: number;
  /** Whether every order was among them. */
  complete: boolean;
  /** `timeout` is the test runner's. */
  stoppedBy: 'complete' | 'runs' | 'timeMs' | 'timeout';
  /** Something outside the simulation took part, and its timing was not searched. */
  bestEffort: boolean;
}

const DEFAULT_RUNS = 200;
const DEFAULT_SEED = 1;
const DEFAULT_MAX_LATENCY_MS = 50;
/** The search leaves the rest of the runner's timeout for shrinking. */
const SEARCH_SHARE = 0.6;
/** The fewest failures in a row from which to conclude that order is not the cause. */
const LEAST_TO_CONDEMN = 20;
/** After the first run, a run is endless when it is this much longer than any that passed. */
const ENDLESS_FACTOR = 20;
const LEAST_ENDLESS_CALLBACKS = 200_000;
/** Until every order has been tried, I/O takes time in one run of this many. */
const TIMED_EVERY = 4;
/** For a shard's first run, which has not seen how many choices the body has. */
const GUESSED_STEPS = 20;

const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;

class Search {
  runs = 0;
  passing: Trial | undefined;
  failing: FailedTrial | undefined;
  failedAt = 0;
  readonly schedules = new Set<number>();
  readonly #session: Session;
  readonly #options: ExploreOptions<unknown>;
  readonly #maxLatencies: MaxLatencies;
  /** Every order has been tried, with I/O that takes no time. */
  isComplete = false;
  readonly #orders = new ScheduleTree();
  /** The same with durations, which matter only to a body that can tell the time. */
  readonly #timings = new ScheduleTree();
  #isTimeVisible = false;
  #steps = 0;
  #longestPass = 0;
  #slowestMs = 0;
  #hasDrawnRandom = false;

  constructor(session: Session, options: ExploreOptions<unknown>) {
    this.#session = session;
    this.#options = options;
    this.#maxLatencies = maxLatenciesOf(options.maxLatencyMs, DEFAULT_MAX_LATENCY_MS);
  }

  get tried(): string {
    return `${counted(this.runs, 'run')}, ${counted(this.schedules.size, 'distinct schedule')}`;
  }

  /** Runs are numbered across all shards, and a run's number decides its seed and its strategy. */
  async run(progress: Progress): Promise<Exploration['stoppedBy']> {
    const { shard, timeMs, runs = timeMs ? Infinity : DEFAULT_RUNS } = this.#options;
    const { index, count } = parseShard(shard) ?? { index: 1, count: 1 };
    for (let number = index - 1; ; number += count) {
      if (this.failing && this.passing) return 'runs';
      const isInDoubt = this.failing && this.runs < LEAST_TO_CONDEMN;
      const bound = this.#timeBound() ?? (number >= runs && !isInDoubt ? 'runs' : undefined);
      if (bound) return bound;
      // Only the first shard begins with the ordinary schedule, which is the likeliest to pass.
      await this.#try(this.failing && index > 1 && this.runs === 1 ? 0 : number);
      if (this.isComplete && (!this.#isTimeVisible || this.#timings.isExhausted)) return 'complete';
      progress.show(() => `${this.tried}, ${(this.#session.elapsedMs / 1000).toFixed(1)} s`);
    }
  }

  #timeBound(): 'timeMs' | 'timeout' | undefined {
    const { elapsedMs, allowedMs } = this.#session;
    if (this.runs === 0) return undefined;
    if (elapsedMs + this.#slowestMs > allowedMs * SEARCH_SHARE) return 'timeout';
    return elapsedMs >= (this.#options.timeMs ?? Infinity) ? 'timeMs' : undefined;
  }

  async #try(number: number): Promise<void> {
    const { seed: searchSeed = DEFAULT_SEED, maxCallbacks } = this.#options;
    const seed = (mix(mix(0, searchSeed), 0) + number) % 2 ** 32;
    const endless = Math.max(LEAST_ENDLESS_CALLBACKS, this.#longestPass * ENDLESS_FACTOR);
    const conditions = {
      seed,
      maxLatencies: this.#maxLatencies,
      maxCallbacks: maxCallbacks ?? (this.runs === 0 ? DEFAULT_MAX_CALLBACKS : endless),
    };
    const steps = this.#steps || GUESSED_STEPS;
    const strategy = strategyFor(number, seed, steps);
    const isTimed = this.#isTimeVisible && (this.isComplete || this.runs % TIMED_EVERY === 0);
    const tree = isTimed ? this.#timings : this.#orders;
    const scheduler = isTimed ? tree.steer(unhurried(strategy, seed, steps)) : instantly(tree.steer(strategy));
    const startedMs = this.#session.elapsedMs;
    const trial = await runTrial(this.#session, conditions, scheduler);
    tree.endRun();
    // The first run also loads and compiles the code.
    if (this.runs++ > 0) this.#slowestMs = Math.max(this.#slowestMs, this.#session.elapsedMs - startedMs);
    this.schedules.add(trial.recorder.fingerprint);
    this.#steps += (trial.recorder.choiceCount - this.#steps) / this.runs;
    this.#hasDrawnRandom ||= trial.hasDrawnRandom;
    this.#isTimeVisible ||= trial.hasSeenClock && trial.recorder.hasMetDuration;
    this.isComplete = this.#orders.isExhausted && !this.#hasDrawnRandom && !this.#session.touchedOutside;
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

/** The error keeps its identity and its message. Not every runner shows its stack, so stderr gets the remark too. */
function withRemark(error: unknown, remark: string): unknown {
  const { stack } = Object(error) as { stack?: unknown };
  if (typeof stack === 'string')
    Reflect.set(error as object, 'stack', stack.replace(/(?=\n\s+at )|$/, `\n\n${remark}`));
  process.stderr.write(`loopscope: ${remark}\n`);
  return error;
}

async function ownError(session: Session, search: Search, failing: FailedTrial, isCutShort: boolean): Promise<unknown> {
  const isStuck = failing.failure.kind === 'deadlock' || failing.failure.kind === 'endless';
  const detailed = isStuck && !isCutShort ? await repeat(session, failing, true) : failing;
  const { error } = (endAlike(detailed, failing) ? (detailed as FailedTrial) : failing).failure;
  const remark =
    isCutShort && search.runs < LEAST_TO_CONDEMN
      ? `Time ran out before it was clear whether order is the cause: the body failed in every order tried (${search.tried}).`
      : `Order is not the cause: the body failed in every order tried (${search.tried}).`;
  return withRemark(error, remark);
}

function endingOf(search: Search, stoppedBy: Exploration['stoppedBy']): string {
  if (search.isComplete) return '. That covers every order.';
  return stoppedBy === 'timeout' ? ". It stopped early to fit the test's timeout: raise that to search further." : '.';
}

export async function exploreIn(session: Session, options: ExploreOptions<unknown>): Promise<Exploration> {
  const progress = new Progress(options.progress);
  try {
    const search = new Search(session, options);
    const stoppedBy = await search.run(progress);
    const { failing, passing, runs } = search;
    if (failing && passing) throw await reportRace(session, progress, { failing, passing, runs: search.failedAt });
    if (failing) throw await ownError(session, search, failing, stoppedBy === 'timeout' || stoppedBy === 'timeMs');
    progress.conclude(
      `no failure in ${search.tried}${endingOf(search, stoppedBy)}`,
      stoppedBy === 'timeout' && !search.isComplete,
    );
    const complete = search.isComplete;
    return { runs, schedules: search.schedules.size, complete, stoppedBy, bestEffort: session.touchedOutside };
  } finally {
    progress.clear();
  }
}
