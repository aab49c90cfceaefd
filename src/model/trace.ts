// What one run of the virtual loop did, as plain data for the terminal and the browser. It imports nothing.
// Every `*Text`, `label` and `why` is an index into `Trace.texts`, and every `site` an index into `Trace.sites`.

/** libuv's six phases, in the order of an iteration. No JavaScript ever runs in `idle` (idle and prepare). */
export const LOOP_PHASES = ['timers', 'pending', 'idle', 'poll', 'check', 'close'] as const;

/** `main` is before the loop starts and `exit` after it has run dry. */
export type LoopPhase = (typeof LOOP_PHASES)[number] | 'main' | 'exit';

export const IO_KINDS = ['fs', 'dns', 'crypto', 'zlib', 'net', 'process', 'worker'] as const;
export type IoKind = (typeof IO_KINDS)[number];

/** Where a callback waits. `script`, `exit` and `drain` wait nowhere. */
export type ItemKind =
  | 'script'
  | 'tick'
  | 'microtask'
  | 'timer'
  | 'immediate'
  | 'pool'
  | 'kernel'
  | 'message'
  | 'pending'
  | 'close'
  | 'drain'
  | 'exit';

/** A line of the user's code. */
export interface Site {
  /** Absolute path. */
  file: string;
  line: number;
  function: string;
}

/**
 * One stay of a callback in a queue; each beat of an interval is one. After step `n` it is waiting if
 * `queuedAt <= n` and not `leftAt <= n`. Items are in the order in which they were queued.
 */
export interface Item {
  kind: ItemKind;
  /** `setTimeout 100 ms`, `fs.readFile`. */
  label: number;
  /** The line that scheduled it. */
  site?: number;
  queuedAt: number;
  /** The step that ran it or cleared it. Absent if it was still waiting at the end. */
  leftAt?: number;
  cleared?: true;
  /** A timer's deadline. */
  dueMs?: number;
  io?: IoKind;
  /** A pool job waits in the pool's queue until step `startedAt`, then holds `thread` (from 0). */
  startedAt?: number;
  thread?: number;
}

/** One callback, tick or microtask, or one wait in poll. */
export interface Step {
  /** 0 until the loop's first iteration. */
  iteration: number;
  timeMs: number;
  phase: LoopPhase;
  /** Index into `Trace.items` of what runs. Absent for a wait. */
  item?: number;
  /** How long poll slept, ending at `timeMs`. */
  waitedMs?: number;
  /** One sentence on why this runs now, or on what ended the wait. */
  why: number;
  /** The user's frames, innermost first, when the step first printed or else first scheduled something. */
  stack?: number[];
}

export interface OutputLine {
  step: number;
  stream: 'stdout' | 'stderr';
  text: string;
  site?: number;
  /** Its callback had read the clock or `Math.random`, so its numbers may differ on real Node. */
  varies?: true;
}

/** Something worth pointing out. */
export interface Note {
  step: number;
  kind: 'late-timer' | 'pool-wait' | 'starvation';
  text: string;
}

/** A point where chance decided, just before or during `step`. */
export interface Decision {
  step: number;
  /** `did 1 ms pass before the loop started?` */
  question: string;
  answer: string;
  /** Present where the run departed from the ordinary schedule. */
  ordinaryAnswer?: string;
}

export interface Trace {
  texts: string[];
  sites: Site[];
  items: Item[];
  steps: Step[];
  output: OutputLine[];
  notes: Note[];
  decisions: Decision[];
  poolSize: number;
  /** Steps past the limit, which ran but are not listed. */
  omittedSteps: number;
}

/** One output that a program can give, with a run that gives it. */
export interface Order {
  stdout: string[];
  stderr: string[];
  exitCode: number;
  /** Empty for the later orders of a program that has very many. */
  trace: Trace;
  /** The choice that sets it apart from another order (an index). Absent on the first. */
  parting?: Decision & { from: number; otherAnswer: string };
  /** Why the run was stopped, if it did not end by itself. */
  problem?: { code: string; message: string; site?: Site };
  /** With `--verify`, how many real runs gave it. */
  observed?: number;
}

export interface Explanation {
  /** Absolute path. */
  script: string;
  nodeVersion: string;
  /** Whether the search ended, rather than hit a bound. */
  complete: boolean;
  /** The bound that cut it short, in words. */
  bound?: string;
  schedules: number;
  /** The stall that the search allows for. */
  stallMs: number;
  /** The likeliest first. */
  orders: Order[];
  /** With `--verify`: how often the script ran on real Node, and the outputs that are not among `orders`. */
  verification?: { runs: number; missing: { stdout: string[]; exitCode: number; observed: number }[] };
}
