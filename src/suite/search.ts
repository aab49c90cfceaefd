// Decides which tests are repeated, in what way and for how long.
import type { VirtualResult } from './events.ts';
import type { Task } from './plan.ts';
import type { RepeatRounds, Results } from './repeats.ts';
import type { Suite, SuiteTest } from './suite.ts';

export const DEFAULT_RUNS = 100;
/** With neither a number of runs nor a budget, no test is searched for longer than this. */
const DEFAULT_TEST_MS = 3000;
const BUSY_MACHINE_MS = 500;
/** The first round takes this share of a budget. The rest goes to the tests that still turn up new schedules. */
const FIRST_ROUND_SHARE = 0.4;
/** A round is worth starting with this many times its start-up time left. */
const LEAST_ROUND_FACTOR = 2;
/** Tests that need a new process for each run get this many runs, and then more for as long as the search took. */
const LEAST_SAMPLES = 5;
/** This many schedules in a row that were tried before end the sampling of a test. */
const STALE_SAMPLES = 4;

export interface Budget {
  readonly runs: number | undefined;
  readonly timeMs: number | undefined;
}

export interface SearchListener {
  /** A step begins, which has this many tests. */
  step(name: string, tests: number): void;
  /** Where the page of a race goes, and the command that it shows. */
  pageFor(test: SuiteTest, schedule: string): { page: string; command: string } | undefined;
}

const tasksFor = (tests: readonly SuiteTest[], taskOf: (test: SuiteTest) => Task) =>
  new Map(tests.map((test) => [test, taskOf(test)]));

const notRepeatable = (message: string): VirtualResult => ({ kind: 'unrepeatable', runs: 0, message });

/** The share of its runs that took a schedule not seen before. */
const noveltyOf = ({ virtual }: SuiteTest): number =>
  virtual?.kind === 'passed' && !virtual.isComplete
    ? (virtual.schedules - 1) / Math.max(1, virtual.runs - 1) || Number(virtual.runs === 1)
    : 0;

export class SuiteSearch {
  readonly #suite: Suite;
  readonly #repeats: RepeatRounds;
  readonly #budget: Budget;
  readonly #listener: SearchListener;
  readonly #signal: AbortSignal;
  readonly #startedAt = performance.now();
  #firstRoundMs = 0;
  /** Tests that gave no result beside other processes, or without the tests before them. */
  readonly #needsOrder = new Set<SuiteTest>();
  /** Schedules that failed in a test's only run of a process. */
  readonly #suspects = new Map<SuiteTest, string>();

  constructor(suite: Suite, repeats: RepeatRounds, budget: Budget, listener: SearchListener, signal: AbortSignal) {
    this.#suite = suite;
    this.#repeats = repeats;
    this.#budget = budget;
    this.#listener = listener;
    this.#signal = signal;
  }

  async run(): Promise<void> {
    const tests = this.#suite.units.filter(({ first }) => first);
    await this.#firstRound(tests);
    this.#firstRoundMs = this.#elapsedMs;
    await this.#explainFailures(
      tests.filter(({ first, virtual }) => first?.state === 'failed' && virtual?.kind === 'passed'),
    );
    await this.#sample(tests.filter(({ virtual }) => virtual?.kind === 'unrepeatable'));
    if (this.#budget.timeMs !== undefined) await this.#spendRest(tests);
    const races = tests.filter(({ virtual }) => virtual?.kind === 'race');
    await this.#confirm(races);
    // What looked like a race came from earlier runs, so these tests need a new process for each run too.
    await this.#sample(races.filter(({ virtual }) => virtual?.kind === 'unrepeatable'));
    await this.#confirm([...this.#suspects.keys()]);
  }

  get #elapsedMs(): number {
    return performance.now() - this.#startedAt;
  }

  get #leftMs(): number {
    return (this.#budget.timeMs ?? Infinity) - this.#elapsedMs;
  }

  #keep(results: Results): void {
    for (const [test, result] of results) Object.assign(test, { virtual: result, runs: test.runs + result.runs });
  }

  async #firstRound(tests: SuiteTest[]): Promise<void> {
    const { runs, timeMs } = this.#budget;
    const task: Task =
      timeMs === undefined
        ? { kind: 'search', runs: runs ?? DEFAULT_RUNS, timeMs: runs ? undefined : DEFAULT_TEST_MS, round: 0 }
        : { kind: 'search', runs, timeMs: (timeMs * FIRST_ROUND_SHARE) / tests.length, round: 0 };
    this.#listener.step('exploring', tests.length);
    const results = await this.#repeats.sideBySide(tasksFor(tests, () => task));
    this.#keep(results);
    for (const [test, result] of results) {
      const isRefusedAnyway =
        result.kind === 'stopped' &&
        result.runs > 0 &&
        result.needs.some(({ permission }) => permission === 'childProcesses');
      const mayBeDisturbed =
        result.kind === 'stopped' ? result.isIsolated || result.runs === 0 : result.kind === 'failed';
      if (!mayBeDisturbed || isRefusedAnyway || (test.first?.state === 'failed' && result.kind === 'failed')) continue;
      this.#needsOrder.add(Object.assign(test, { virtual: undefined, runs: 0 }));
    }
    if (this.#needsOrder.size === 0) return;
    this.#listener.step('exploring in order', this.#needsOrder.size);
    this.#keep(await this.#repeats.inOrder(tasksFor([...this.#needsOrder], () => task)));
    // Those that still fail may count on how often a neighbour has run. Sampling runs each test once.
    for (const test of this.#needsOrder)
      if (test.virtual?.kind === 'failed' && test.first?.state === 'passed')
        Object.assign(test, { virtual: { ...test.virtual, kind: 'unrepeatable' }, runs: 0 });
  }

  /** A test that has just failed for real, and passes within the bounds, may have met a machine that was slower. */
  async #explainFailures(tests: SuiteTest[]): Promise<void> {
    if (tests.length === 0 || this.#leftMs <= 0) return;
    this.#listener.step('looking for the cause of failures', tests.length);
    const task: Task = {
      kind: 'search',
      runs: DEFAULT_RUNS,
      timeMs: DEFAULT_TEST_MS,
      round: 0,
      latenessMs: BUSY_MACHINE_MS,
    };
    const results = await this.#repeats.inOrder(tasksFor(tests, () => task));
    this.#keep(new Map([...results].filter(([, { kind }]) => kind === 'race')));
  }

  /** Gives tests that cannot run twice a new process for each schedule. One process serves them all. */
  async #sample(tests: SuiteTest[]): Promise<void> {
    const { runs = DEFAULT_RUNS } = this.#budget;
    const endMs = Math.min(this.#firstRoundMs, this.#leftMs / 2) + this.#elapsedMs;
    const states = new Map(tests.map((test) => [test, { steps: 0, stale: 0, seen: new Set<number | undefined>() }]));
    for (let number = 0; number < runs && states.size > 0 && !this.#signal.aborted; number++) {
      if (number >= (this.#leftMs > 0 ? LEAST_SAMPLES : 1) && this.#elapsedMs > endMs) return;
      this.#listener.step(`run ${number + 1} of the tests that need a new process for each`, states.size);
      const tasks = tasksFor([...states.keys()], (test) => ({
        kind: 'sample',
        number,
        steps: states.get(test)!.steps,
      }));
      for (const [test, result] of await this.#repeats.inOrder(tasks)) {
        const state = states.get(test)!;
        if (number === 0) Object.assign(test, { virtual: result, runs: 0, isSampled: true });
        if (result.kind === 'failed' && result.schedule) this.#suspects.set(test, result.schedule);
        if (result.kind === 'passed') {
          state.stale = state.seen.has(result.fingerprint) ? state.stale + 1 : 0;
          state.seen.add(result.fingerprint);
          state.steps ||= result.steps ?? 0;
        }
        test.runs += result.runs;
        if (result.kind !== 'passed' || state.steps === 0 || state.stale === STALE_SAMPLES) states.delete(test);
      }
    }
  }

  async #spendRest(all: SuiteTest[]): Promise<void> {
    let startUpMs = 0;
    for (let round = 1; !this.#signal.aborted; round++) {
      const runsLeft = ({ runs }: SuiteTest) => (this.#budget.runs ?? Infinity) - runs;
      const tests = all.filter((test) => !test.isSampled && noveltyOf(test) > 0 && runsLeft(test) > 0);
      const leftMs = this.#leftMs;
      if (tests.length === 0 || leftMs <= Math.max(100, startUpMs * LEAST_ROUND_FACTOR)) return;
      // Half at a time, so that the shares can follow what the round shows.
      const roundMs = round < 3 ? leftMs / 2 : leftMs - startUpMs;
      const total = tests.reduce((sum, test) => sum + noveltyOf(test), 0);
      const taskOf = (test: SuiteTest): Task => {
        const runs = Number.isFinite(runsLeft(test)) ? runsLeft(test) : undefined;
        return { kind: 'search', runs, timeMs: (roundMs * noveltyOf(test)) / total, round };
      };
      this.#listener.step('exploring further', tests.length);
      const inOrder = tests.filter((test) => this.#needsOrder.has(test));
      const free = tests.filter((test) => !this.#needsOrder.has(test));
      const results = [
        ...(await this.#repeats.sideBySide(tasksFor(free, taskOf))),
        ...(await this.#repeats.inOrder(tasksFor(inOrder, taskOf))),
      ];
      for (const [test, result] of results) {
        if (result.kind === 'passed' || result.kind === 'race') this.#keep(new Map([[test, result]]));
        // It keeps what the earlier rounds showed, and gets no more time.
        else all = all.filter((each) => each !== test);
      }
      startUpMs = Math.max(0, leftMs - this.#leftMs - roundMs);
    }
  }

  /** A failure among many runs in one process may be due to what they left. It is a race if a new process repeats it. */
  async #confirm(tests: SuiteTest[]): Promise<void> {
    if (tests.length === 0) return;
    const taskOf = (test: SuiteTest): Task => {
      const replay = test.virtual?.kind === 'race' ? test.virtual.schedule : this.#suspects.get(test)!;
      const story = test.virtual?.kind === 'race' ? test.virtual.story : undefined;
      return { kind: 'replay', replay, story, ...this.#listener.pageFor(test, replay) };
    };
    this.#listener.step('replaying races', tests.length);
    const replays = await this.#repeats.inOrder(tasksFor(tests, taskOf));
    for (const test of tests) {
      // Another replay in the same file may have disturbed it.
      const sharesFile = tests.some((other) => other !== test && other.file === test.file);
      if (replays.get(test)?.kind !== 'race' && sharesFile)
        for (const [, result] of await this.#repeats.inOrder(tasksFor([test], taskOf))) replays.set(test, result);
    }
    const sampled = tests.filter((test) => this.#suspects.has(test) && replays.get(test)?.kind === 'race');
    const controls = await this.#repeats.inOrder(tasksFor(sampled, () => ({ kind: 'once' })));
    if (this.#signal.aborted) return;
    for (const test of tests) {
      const { virtual } = test;
      const replay = replays.get(test);
      if (replay?.kind === 'race' && virtual?.kind === 'race') test.virtual = { ...virtual, page: replay.page };
      else if (replay?.kind === 'race' && controls.get(test)?.kind === 'passed') test.virtual = replay;
      else if (virtual?.kind !== 'race' || !virtual.isBestEffort || replay?.kind === 'unrepeatable')
        test.virtual = notRepeatable(virtual?.kind === 'race' ? virtual.message : 'It failed in one schedule.');
    }
  }
}

/**
 * After a first pass on virtual time, a test may have failed on the real loop for what a virtual run had left. So it
 * runs once more in a new process, unless it has already used something outside.
 */
export async function recheckFailures(suite: Suite, repeats: RepeatRounds): Promise<void> {
  const mayRepeat = ({ first, used, virtual }: SuiteTest) =>
    first?.state !== 'passed' &&
    used.length === 0 &&
    !(virtual?.kind === 'stopped' && virtual.needs.some(({ permission }) => permission === 'writes'));
  const tasks = tasksFor(suite.units.filter(mayRepeat), ({ virtual }) => ({
    kind: 'real',
    isUnguarded: virtual?.kind === 'stopped',
  }));
  for (const [test, { kind }] of await repeats.inOrder(tasks, { kind: 'real' })) test.isCleared = kind === 'passed';
}
