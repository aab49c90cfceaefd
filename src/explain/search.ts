import { availableParallelism } from 'node:os';
import { type Branch, type Departures, Frontier } from '../sim/search/exhaustive.ts';
import { MAX_STEPS } from '../sim/trace/recorder.ts';
import type { Measurements, RunRequest, RunResult, Settings } from './protocol.ts';
import { hasSideEffects, Runner } from './runner.ts';
import type { Scratch } from './scratch.ts';

export interface Limits {
  readonly maxSchedules: number;
  readonly maxSearchMs: number;
}

export interface Progress {
  readonly schedules: number;
  readonly waiting: number;
  readonly orders: number;
}

/** One output, with the most ordinary schedule that gives it. */
export interface Found {
  branch: Branch;
  result: RunResult;
  /** What the schedule gives without its last departure. */
  parent: Found | undefined;
}

const MAX_PROCESSES = 4;
/** Requests in flight for each process, so that it never waits for the next. */
const PIPELINE = 8;
/** Below this many waiting schedules, a second process would still be starting when the first had finished. */
const WORTH_A_PROCESS = 100;
const STEPS_BEFORE_A_PROBLEM = 5000;
/** Enough to take a stack for each of the most steps that a trace holds. */
const TRACING_MS = 60_000;
const MAX_ORDERS = 10_000;

const outcomeOf = ({ stdout, exitCode, problem }: RunResult) => JSON.stringify([stdout, exitCode, problem?.code]);
const behaviourOf = (result: RunResult) => JSON.stringify([outcomeOf(result), result.forks]);

/** Fewer departures first, then later ones, which leave more of the run as it ordinarily is. */
function compareSchedules(a: Departures, b: Departures): number {
  if (a.length !== b.length) return a.length - b.length;
  for (const [index, [position, answer]] of a.entries()) {
    const difference = position - b[index]![0] || answer - b[index]![1];
    if (difference !== 0) return difference;
  }
  return 0;
}

/** Tries every schedule of a script that could differ from those already tried. */
export class Search {
  schedules = 0;
  /** What cut the search short. */
  bound: string | undefined;
  readonly #settings: Settings;
  readonly #scratch: Scratch;
  readonly #runners: Runner[];
  readonly #found = new Map<string, Found>();
  readonly #gave = new Map<string, Found>();
  #frontier = new Frontier();
  #measurements: Measurements = {};
  #hasHalted = false;
  #isTainted = false;
  #takesShortcut = true;
  #wasMisled = false;
  /** A run neither ends its process nor does heavy work. */
  #isCheap = true;

  constructor(settings: Settings, scratch: Scratch, runner = new Runner(settings, scratch)) {
    this.#settings = settings;
    this.#scratch = scratch;
    this.#runners = [runner];
  }

  get orders(): Found[] {
    return [...this.#found.values()].sort((a, b) => compareSchedules(a.branch.departures, b.branch.departures));
  }

  get progress(): Progress {
    return { schedules: this.schedules, waiting: this.#frontier.size, orders: this.#found.size };
  }

  async run(limits: Limits): Promise<void> {
    const [runner] = this.#runners as [Runner];
    const branch = { departures: [] };
    let first = await runner.run({ branch, takesShortcut: true });
    this.#measurements = first.measurements ?? {};
    if (first.forks.length > 0 && !first.isLast) {
      const again = await runner.run(this.#request(branch));
      if (behaviourOf(again) !== behaviourOf(first)) this.#useFreshProcesses();
    }
    const deadline = performance.now() + limits.maxSearchMs;
    for (;;) {
      this.#record(this.#frontier.take()!, first);
      await this.#drain(limits, deadline);
      for (const helper of this.#runners.splice(1)) helper.retire();
      if (!this.#isTainted && !this.#wasMisled) return;
      // State outlived a run, or the shortcut skipped something that matters.
      if (this.#isTainted) this.#useFreshProcesses();
      if (this.#wasMisled) this.#takesShortcut = false;
      this.#frontier = new Frontier();
      this.#found.clear();
      this.#hasHalted = this.#isTainted = this.#wasMisled = false;
      this.bound = undefined;
      first = await runner.run(this.#request(branch));
    }
  }

  #request(branch: Branch): RunRequest {
    return { branch, measurements: this.#measurements, takesShortcut: this.#takesShortcut };
  }

  /** Runs an order's schedule again to record its trace, which is too slow to do for every schedule. */
  async trace(found: Found): Promise<void> {
    const [runner] = this.#runners as [Runner];
    const limits = found.result.problem
      ? { tracedSteps: STEPS_BEFORE_A_PROBLEM }
      : { tracedSteps: MAX_STEPS, timeoutMs: this.#settings.timeoutMs + TRACING_MS };
    const request = { ...this.#request(found.branch), ...limits };
    let result = await runner.run(request);
    if (!found.result.problem && outcomeOf(result) !== outcomeOf(found.result) && runner.reusesProcess) {
      this.#useFreshProcesses();
      result = await runner.run(request);
    }
    // Where a run is stopped depends on its speed, so the traced one stands in for the first.
    const isSame = found.result.problem ? result.problem : outcomeOf(result) === outcomeOf(found.result);
    if (result.trace && isSame) found.result = result;
  }

  close(): void {
    for (const runner of this.#runners) runner.retire();
  }

  #useFreshProcesses(): void {
    for (const runner of this.#runners) {
      runner.reusesProcess = false;
      runner.retire();
    }
  }

  #drain(limits: Limits, deadline: number): Promise<void> {
    const inFlight = new Map<Runner, number>();
    let inFlightCount = 0;
    return new Promise((resolve) => {
      const fill = () => {
        if (this.#frontier.size > 0 && this.#mayGoOn(limits, deadline, inFlightCount)) this.#addRunnerIfUseful();
        for (const runner of this.#runners) {
          while ((inFlight.get(runner) ?? 0) < (runner.reusesProcess && this.#isCheap ? PIPELINE : 1)) {
            if (this.#frontier.size === 0 || !this.#mayGoOn(limits, deadline, inFlightCount)) break;
            start(runner, this.#frontier.take()!);
          }
        }
        if (inFlightCount === 0) resolve();
      };
      const start = (runner: Runner, branch: Branch) => {
        inFlight.set(runner, (inFlight.get(runner) ?? 0) + 1);
        inFlightCount++;
        void runner.run(this.#request(branch)).then((result) => {
          inFlight.set(runner, inFlight.get(runner)! - 1);
          inFlightCount--;
          this.#record(branch, result);
          fill();
        });
      };
      fill();
    });
  }

  #mayGoOn({ maxSchedules, maxSearchMs }: Limits, deadline: number, inFlightCount: number): boolean {
    if (this.#hasHalted) return false;
    if (this.schedules + inFlightCount >= maxSchedules)
      this.bound = `it stopped at ${maxSchedules} schedules (--max-schedules)`;
    else if (performance.now() > deadline) this.bound = `it stopped after ${maxSearchMs / 1000} s (--max-seconds)`;
    else if (this.#found.size >= MAX_ORDERS) this.bound = `it stopped at ${MAX_ORDERS} orders`;
    else return true;
    return false;
  }

  #addRunnerIfUseful(): void {
    const { reusesProcess } = this.#runners[0]!;
    const threshold = reusesProcess && this.#isCheap ? WORTH_A_PROCESS : 1;
    const most = hasSideEffects(this.#settings) ? 1 : Math.min(MAX_PROCESSES, availableParallelism());
    if (this.#runners.length >= most || this.#frontier.size <= threshold * this.#runners.length) return;
    this.#runners.push(Object.assign(new Runner(this.#settings, this.#scratch), { reusesProcess }));
  }

  #record(branch: Branch, result: RunResult): void {
    this.schedules++;
    if (result.isLast || Object.keys(this.#measurements).length > 0) this.#isCheap = false;
    if (result.hasDiverged && !result.problem) {
      if (this.#runners[0]!.reusesProcess) this.#hasHalted = this.#isTainted = true;
      else this.bound ??= 'the script does not repeat itself under one schedule, so some were missed';
    }
    if (result.hasMisled) this.#hasHalted = this.#wasMisled = true;
    this.bound ??= result.bound;
    const { departures } = branch;
    const parent = departures.length > 0 ? this.#gave.get(String(departures.slice(0, -1))) : undefined;
    const outcome = outcomeOf(result);
    const found = this.#found.get(outcome) ?? { branch, result, parent };
    if (compareSchedules(departures, found.branch.departures) < 0) Object.assign(found, { branch, result, parent });
    this.#found.set(outcome, found);
    this.#gave.set(String(departures), found);
    if (result.problem && result.isLast && result.problem.code !== 'LOOPSCOPE_SYNTAX') {
      this.#hasHalted = true;
      this.bound ??= 'a run had to be stopped';
    } else if (!result.hasDiverged) {
      this.#frontier.expand(branch, result.forks);
    }
  }
}
