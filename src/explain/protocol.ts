// What `explain` and the process that runs the script say to each other, one JSON line at a time.
import type { IoKind, Order, Trace } from '../model/trace.ts';
import type { Allow, Branch, Coverage, Fork, Latencies } from '../sim/api/enumerate.ts';

export const CHANNEL_FD = 3;

export interface ScriptSettings {
  readonly script: string;
  readonly args: readonly string[];
  /** The file that is the script's standard input. Without one, that is empty. */
  readonly stdin?: string;
  readonly latencies: Partial<Latencies>;
  readonly stallMs: number;
  readonly seed: number;
  readonly epochMs: number;
  readonly allow: Allow;
  readonly maxCallbacks: number;
  /** The real time that one run may take. */
  readonly timeoutMs: number;
}

/** Real durations from the first run, by what took them. Later runs repeat them, so that schedules replay. */
export type Measurements = Record<string, number>;

export interface RunRequest {
  readonly branch: Branch;
  /** Record a trace of up to this many steps. */
  readonly tracedSteps?: number;
  readonly timeoutMs?: number;
  readonly prunesReads?: boolean;
  /** Shows the script another date, and a millisecond more between callbacks, to see whether that changes its output. */
  readonly skewsClock?: boolean;
  /** Absent for the first run, which takes them. */
  readonly measurements?: Measurements;
}

export interface RunResult extends Pick<Order, 'stdout' | 'stderr' | 'exitCode' | 'problem'> {
  /** The lines of `stdout` whose numbers may differ on real Node. */
  readonly varying: number[];
  readonly forks: Fork[];
  readonly hasDiverged: boolean;
  /** Pruning reads was not safe for this script. */
  readonly pruningWasUnsound?: boolean;
  readonly coverage: Coverage;
  /** The kinds of I/O that the script used. */
  readonly ioKinds: IoKind[];
  readonly hasReadClock?: boolean;
  readonly trace?: Trace;
  readonly measurements?: Measurements;
  /** The process cannot run the script again. */
  readonly isLast: boolean;
}

export type Problem = NonNullable<Order['problem']>;

export const failure = (problem: Problem): RunResult => ({
  stdout: [],
  stderr: [],
  exitCode: 1,
  problem,
  varying: [],
  forks: [],
  coverage: {},
  ioKinds: [],
  hasDiverged: false,
  isLast: true,
});
