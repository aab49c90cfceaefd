// Gets a set of tasks done, by starting the suite's runners again as often as it takes.
import { resolve } from 'node:path';
import type { Need, StampedEvent, VirtualResult } from './events.ts';
import { MAX_RUN_MS, type SuiteOptions, type Task } from './plan.ts';
import { repeat } from './round.ts';
import type { Suite, SuiteTest } from './suite.ts';

/** A second process is not worth its start for fewer tests than this. */
const LEAST_TESTS_PER_PROCESS = 8;
/** The time that a runner gets for its last hooks, once no more results can come. */
const LAST_HOOKS_MS = 3000;

export type Tasks = ReadonlyMap<SuiteTest, Task>;
/** `isIsolated` marks a result that may be due to the narrow bounds of processes that run side by side. */
export type Results = Map<SuiteTest, VirtualResult & { isIsolated?: boolean }>;

export interface RepeatOptions {
  readonly settings: SuiteOptions;
  readonly workFolder: string;
  readonly signal: AbortSignal;
  readonly silenceMs: number;
  /** The most processes that run tests at one time. */
  readonly jobs: number;
}

const stopped = (message: string, needs: readonly Need[] = []): VirtualResult => ({
  kind: 'stopped',
  runs: 0,
  message,
  needs,
});

function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): T[][] {
  const groups = new Map<string, T[]>();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return [...groups.values()];
}

export class RepeatRounds {
  /** Called as each result arrives. */
  onResult: (test: SuiteTest, result: VirtualResult) => void = () => {};
  readonly #suite: Suite;
  readonly #options: RepeatOptions;

  constructor(suite: Suite, options: RepeatOptions) {
    this.#suite = suite;
    this.#options = options;
  }

  /** How many tests can be on the virtual loop at one time. */
  get jobs(): number {
    const { connections, childProcesses, writes } = this.#options.settings.allow;
    // What is outside is shared, so two processes would disturb each other there.
    return connections || childProcesses || writes === true || writes.length > 0 ? 1 : this.#options.jobs;
  }

  /** One runner at a time, with the tests that come before each in its file, as in the first pass. */
  async inOrder(tasks: Tasks, context: Task = { kind: 'once' }): Promise<Results> {
    const results: Results = new Map();
    const all = new Map<SuiteTest, Task>();
    for (const test of this.#suite.before(new Set(tasks.keys())))
      if (test.virtual?.kind !== 'stopped' || test.virtual.runs === 0) all.set(test, context);
    for (const [test, task] of tasks) all.set(test, task);
    for (const tests of groupBy(all.keys(), ({ launchId }) => launchId))
      await this.#complete(tests, all, tasks, results, false);
    return results;
  }

  /** On all cores. Processes that run side by side may change nothing but a temporary folder of their own. */
  async sideBySide(tasks: Tasks): Promise<Results> {
    const results: Results = new Map();
    const launches = groupBy(tasks.keys(), ({ launchId }) => launchId);
    const waiting = launches.flatMap((tests) => this.#split(tests, tasks.size)).sort((a, b) => b.length - a.length);
    const workers = Math.max(1, ...launches.map(([test]) => this.#suite.workersOf(test!.launchId)));
    const lanes = Math.max(1, Math.min(waiting.length, Math.floor(this.jobs / workers)));
    const work = async () => {
      for (let tests = waiting.shift(); tests; tests = waiting.shift())
        await this.#complete(tests, tasks, tasks, results, lanes > 1);
    };
    await Promise.all(Array.from({ length: lanes }, work));
    return results;
  }

  /** Neighbours stay together, as a test may count on the one before it. */
  #split(tests: SuiteTest[], total: number): SuiteTest[][] {
    const share = Math.round((this.jobs * tests.length) / total / this.#suite.workersOf(tests[0]!.launchId));
    const count = Math.max(1, Math.min(share, Math.floor(tests.length / LEAST_TESTS_PER_PROCESS)));
    const size = Math.ceil(tests.length / count);
    return Array.from({ length: count }, (_, index) => tests.slice(index * size, (index + 1) * size)).filter(
      (part) => part.length > 0,
    );
  }

  /** A test that brings its process down gets that as its result, and the rest start again without it. */
  async #complete(tests: SuiteTest[], all: Tasks, wanted: Tasks, results: Results, isIsolated: boolean): Promise<void> {
    const { settings, signal } = this.#options;
    const { launchId } = tests[0]!;
    const launch = this.#suite.launches.get(launchId);
    const settle = (test: SuiteTest, result: VirtualResult, mayBeDisturbed = isIsolated) => {
      if (!wanted.has(test) || results.has(test)) return;
      results.set(test, { ...result, isIsolated: mayBeDisturbed });
      this.onResult(test, result);
    };
    const isOpen = (test: SuiteTest) => wanted.has(test) && !results.has(test);
    let left = tests;
    while (left.some(isOpen) && !signal.aborted) {
      const running = new Set<SuiteTest>();
      const troubles = new Map<string | undefined, VirtualResult & { kind: 'stopped' }>();
      const onEvent = (event: StampedEvent) => {
        const test = 'id' in event ? this.#suite.find(launchId, event.id) : undefined;
        if (event.type === 'trouble') {
          const { message = event.message, needs = [] } = troubles.get(event.file) ?? {};
          troubles.set(event.file, { kind: 'stopped', runs: 0, message, needs: [...needs, ...event.needs] });
        }
        if (!test) return;
        if (event.type === 'running') running.add(test);
        if (event.type === 'explored' && running.delete(test)) settle(test, event.result);
        if (event.type === 'ended' && all.get(test)?.kind === 'real') settle(test, realResult(event));
      };
      const files = new Set(left.map(({ file }) => file));
      const plan = {
        ...settings,
        tasks: { byId: Object.fromEntries(left.map((test) => [test.id, all.get(test)!])) },
        files: Array.from(files, (file) => resolve(settings.root, file)),
        idsByFile: this.#suite.idsByFile(launchId, files),
        isRepeat: true,
        isIsolated,
      };
      const isRefused = ({ file }: SuiteTest) => Boolean(troubles.get(file)?.needs.length);
      const silenceMs = () => {
        if (running.size > 0) return MAX_RUN_MS + LAST_HOOKS_MS;
        return left.filter(isOpen).every(isRefused) ? LAST_HOOKS_MS : this.#options.silenceMs;
      };
      const { message, isStuck } = launch
        ? await repeat(launch, plan, { ...this.#options, onEvent, silenceMs })
        : { message: 'Its runner was not started by its own command, so it cannot be started again.', isStuck: false };
      if (signal.aborted) return;
      // One that hung would hang again, so it counts as tried, and is not put down to other processes.
      for (const test of running) settle(test, { ...stopped(message), runs: Number(isStuck) }, isIsolated && !isStuck);
      const madeProgress = running.size > 0 || left.some((test) => results.has(test));
      for (const test of running.size > 0 ? [] : left) {
        const trouble = troubles.get(test.file);
        if (trouble || !madeProgress) settle(test, trouble ?? [...troubles.values()][0] ?? stopped(message));
      }
      left = left.filter((test) => !running.has(test) && !results.has(test));
    }
  }
}

function realResult({ state, message = 'It was skipped.' }: StampedEvent & { type: 'ended' }): VirtualResult {
  if (state === 'passed') return { kind: 'passed', runs: 0, schedules: 0, isComplete: false };
  return { kind: 'failed', runs: 0, message };
}
