import { availableParallelism } from 'node:os';
import type { IoKind } from '../model/trace.ts';
import {
  addCoverage,
  type Branch,
  type Coverage,
  Frontier,
  gapIn,
  MAX_STEPS,
  ORDINARY_BRANCH,
} from '../sim/api/enumerate.ts';
import { outcomeOf, SharedLines, tracedOutcomeOf } from './outcome.ts';
import type { Measurements, RunRequest, RunResult, ScriptSettings } from './protocol.ts';
import type { Scratch } from './scratch.ts';
import { hasSideEffects, ScriptProcess } from './script-process.ts';

export interface SearchLimits {
  readonly maxSchedules: number;
  readonly maxSearchMs: number;
}

export interface SearchProgress {
  readonly schedules: number;
  readonly waiting: number;
  readonly orders: number;
}

/** One output, with the most ordinary schedule that gives it. */
export interface Found {
  branch: Branch;
  result: RunResult;
  /** What the schedule gives without its last deviation. */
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

const behaviourOf = (result: RunResult) => JSON.stringify([outcomeOf(result), result.forks]);

const keyOf = (deviations: Branch['deviations']) => deviations.map(({ point, count }) => `${point}:${count}`).join();

/** Fewer deviations first, then later ones, which leave more of the run as it ordinarily is. */
function compareSchedules(a: Branch['deviations'], b: Branch['deviations']): number {
  if (a.length !== b.length) return a.length - b.length;
  for (const [index, { point, count }] of a.entries()) {
    const difference = point - b[index]!.point || count - b[index]!.count;
    if (difference !== 0) return difference;
  }
  return 0;
}

/** Tries every schedule of a script that could differ from those already tried. */
export class Enumeration {
  schedules = 0;
  readonly ioKinds = new Set<IoKind>();
  readonly #settings: ScriptSettings;
  readonly #scratch: Scratch;
  readonly #processes: ScriptProcess[];
  readonly #found = new Map<string, Found>();
  readonly #gave = new Map<string, Found>();
  readonly #lines = new SharedLines();
  #coverage: Coverage = {};
  #hasReadClock = false;
  #frontier = new Frontier();
  #measurements: Measurements = {};
  #hasHalted = false;
  #stateLeaked = false;
  #prunesReads = true;
  #pruningWasUnsound = false;
  /** A run neither ends its process nor does heavy work. */
  #isCheap = true;

  constructor(settings: ScriptSettings, scratch: Scratch, child = new ScriptProcess(settings, scratch)) {
    this.#settings = settings;
    this.#scratch = scratch;
    this.#processes = [child];
  }

  get orders(): Found[] {
    return [...this.#found.values()].sort((a, b) => compareSchedules(a.branch.deviations, b.branch.deviations));
  }

  /** Why there may be other outputs, as a clause. */
  get bound(): string | undefined {
    const advice =
      this.#coverage.outside === 'standard input' && !this.#coverage.bound ? ' (give it with --stdin)' : '';
    return gapIn(this.#coverage)?.concat(advice);
  }

  get progress(): SearchProgress {
    return { schedules: this.schedules, waiting: this.#frontier.size, orders: this.#found.size };
  }

  /** `onFirst` is given the ordinary schedule's result, and awaited, if there are other schedules to try. */
  async run(limits: SearchLimits, onFirst?: (found: Found) => Promise<void>): Promise<void> {
    const [child] = this.#processes as [ScriptProcess];
    const branch = ORDINARY_BRANCH;
    let first = await child.run({ branch, prunesReads: true });
    this.#measurements = first.measurements ?? {};
    if (first.forks.length > 0 && !first.problem) await onFirst?.({ branch, result: first, parent: undefined });
    if (first.forks.length > 0 && !first.isLast) {
      const again = await child.run(this.#request(branch));
      if (behaviourOf(again) !== behaviourOf(first)) this.#useFreshProcesses();
    }
    const deadline = performance.now() + limits.maxSearchMs;
    for (;;) {
      this.#record(this.#frontier.take()!, first);
      await this.#drain(limits, deadline);
      for (const helper of this.#processes.splice(1)) helper.retire();
      if (!this.#stateLeaked && !this.#pruningWasUnsound) return this.#checkClockUse();
      // State outlived a run, or pruning skipped something that matters.
      if (this.#stateLeaked) this.#useFreshProcesses();
      if (this.#pruningWasUnsound) this.#prunesReads = false;
      this.#frontier = new Frontier();
      this.#found.clear();
      this.#hasHalted = this.#stateLeaked = this.#pruningWasUnsound = false;
      this.#coverage = {};
      first = await child.run(this.#request(branch));
    }
  }

  /** Schedules vary the order of callbacks, but not what the clocks show. One more run tells whether that matters. */
  async #checkClockUse(): Promise<void> {
    if (!this.#hasReadClock || this.bound) return;
    const skewed = await this.#processes[0]!.run({ ...this.#request(ORDINARY_BRANCH), skewsClock: true });
    if (!this.#found.has(outcomeOf(skewed))) this.#coverage.bound = 'what it prints depends on the exact time';
  }

  #request(branch: Branch): RunRequest {
    return { branch, measurements: this.#measurements, prunesReads: this.#prunesReads };
  }

  /** Runs an order's schedule again to record its trace, which is too slow to do for every schedule. */
  async trace(found: Found): Promise<void> {
    const [child] = this.#processes as [ScriptProcess];
    const limits = found.result.problem
      ? { tracedSteps: STEPS_BEFORE_A_PROBLEM }
      : { tracedSteps: MAX_STEPS, timeoutMs: this.#settings.timeoutMs + TRACING_MS };
    const request = { ...this.#request(found.branch), ...limits };
    let result = await child.run(request);
    if (!found.result.problem && tracedOutcomeOf(result) !== tracedOutcomeOf(found.result) && child.reusesProcess) {
      this.#useFreshProcesses();
      result = await child.run(request);
    }
    // Where a run is stopped depends on its speed, so the traced one stands in for the first.
    const isSame = found.result.problem ? result.problem : tracedOutcomeOf(result) === tracedOutcomeOf(found.result);
    if (!result.trace || !isSame) return;
    this.#lines.share(result);
    found.result = result;
  }

  close(): void {
    for (const child of this.#processes) child.retire();
  }

  #useFreshProcesses(): void {
    for (const child of this.#processes) {
      child.reusesProcess = false;
      child.retire();
    }
  }

  #drain(limits: SearchLimits, deadline: number): Promise<void> {
    const inFlight = new Map<ScriptProcess, number>();
    let inFlightCount = 0;
    return new Promise((resolve) => {
      const fill = () => {
        if (this.#frontier.size > 0 && this.#mayGoOn(limits, deadline, inFlightCount)) this.#addProcessIfUseful();
        for (const child of this.#processes) {
          while ((inFlight.get(child) ?? 0) < (child.reusesProcess && this.#isCheap ? PIPELINE : 1)) {
            if (this.#frontier.size === 0 || !this.#mayGoOn(limits, deadline, inFlightCount)) break;
            start(child, this.#frontier.take()!);
          }
        }
        if (inFlightCount === 0) resolve();
      };
      const start = (child: ScriptProcess, branch: Branch) => {
        inFlight.set(child, (inFlight.get(child) ?? 0) + 1);
        inFlightCount++;
        void child.run(this.#request(branch)).then((result) => {
          inFlight.set(child, inFlight.get(child)! - 1);
          inFlightCount--;
          this.#record(branch, result);
          fill();
        });
      };
      fill();
    });
  }

  #mayGoOn({ maxSchedules, maxSearchMs }: SearchLimits, deadline: number, inFlightCount: number): boolean {
    if (this.#hasHalted) return false;
    if (this.schedules + inFlightCount >= maxSchedules)
      this.#coverage.bound = `it stopped at ${maxSchedules} schedules (--max-schedules)`;
    else if (performance.now() > deadline)
      this.#coverage.bound = `it stopped after ${maxSearchMs / 1000} s (--max-seconds)`;
    else if (this.#found.size >= MAX_ORDERS) this.#coverage.bound = `it stopped at ${MAX_ORDERS} orders`;
    else return true;
    return false;
  }

  #addProcessIfUseful(): void {
    const { reusesProcess } = this.#processes[0]!;
    const threshold = reusesProcess && this.#isCheap ? WORTH_A_PROCESS : 1;
    const most = hasSideEffects(this.#settings) ? 1 : Math.min(MAX_PROCESSES, availableParallelism());
    if (this.#processes.length >= most || this.#frontier.size <= threshold * this.#processes.length) return;
    this.#processes.push(Object.assign(new ScriptProcess(this.#settings, this.#scratch), { reusesProcess }));
  }

  #record(branch: Branch, result: RunResult): void {
    this.schedules++;
    if (result.isLast || Object.keys(this.#measurements).length > 0) this.#isCheap = false;
    if (result.hasDiverged && !result.problem) {
      if (this.#processes[0]!.reusesProcess) this.#hasHalted = this.#stateLeaked = true;
      else this.#coverage.bound ??= 'the script does not repeat itself under one schedule, so some were missed';
    }
    if (result.pruningWasUnsound) this.#hasHalted = this.#pruningWasUnsound = true;
    addCoverage(this.#coverage, result.coverage);
    this.#hasReadClock ||= result.hasReadClock === true;
    for (const kind of result.ioKinds) this.ioKinds.add(kind);
    const { deviations } = branch;
    const parent = deviations.length > 0 ? this.#gave.get(keyOf(deviations.slice(0, -1))) : undefined;
    const outcome = outcomeOf(result);
    const found = this.#found.get(outcome) ?? { branch, result, parent };
    if (compareSchedules(deviations, found.branch.deviations) < 0) Object.assign(found, { branch, result, parent });
    if (found.result === result) this.#lines.share(result);
    this.#found.set(outcome, found);
    this.#gave.set(keyOf(deviations), found);
    if (result.problem && result.isLast && result.problem.code !== 'LOOPSCOPE_SYNTAX') {
      this.#hasHalted = true;
      this.#coverage.bound ??= 'a run had to be stopped';
    } else if (!result.hasDiverged) {
      this.#frontier.expand(branch, result.forks);
    }
  }
}
