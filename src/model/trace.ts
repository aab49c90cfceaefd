// What one run of the virtual loop did, as plain data for the terminal and the browser.
// Every `label`, `why`, `event` and `request` is an index into `Trace.texts`, and every line of source an index into `Trace.sites`.
import type { Place } from './finding.ts';

/** libuv's six phases, in the order of an iteration. No JavaScript ever runs in `idle` (idle and prepare). */
export const LOOP_PHASES = ['timers', 'pending', 'idle', 'poll', 'check', 'close'] as const;

/** `main` is before the loop starts and `exit` after it has run dry. */
export type LoopPhase = (typeof LOOP_PHASES)[number] | 'main' | 'exit';

export const IO_KINDS = ['fs', 'dns', 'crypto', 'zlib', 'net', 'process', 'worker'] as const;
export type IoKind = (typeof IO_KINDS)[number];

/** Where a callback waits. `script`, `exit`, `drain` and `event` (such as `unhandledRejection`) wait nowhere. */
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
  | 'event'
  | 'exit';

/**
 * What V8 queued a promise job for.
 * - `reaction`: a callback of `then`, `catch`, `finally` or a combinator such as `Promise.all`.
 * - `await`: the resumption of an async function.
 * - `generator`: an async generator's turn, or a step of `for await` over a plain iterable.
 * - `thenable`: a call of `then` on the promise or thenable that another promise was resolved with.
 * - `adoption`: passing that inner promise's result on to the outer one.
 */
export type PromiseJobKind = 'reaction' | 'await' | 'generator' | 'thenable' | 'adoption';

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
  /** Names it by its ancestry, so it is the same in every run that starts it the same way. */
  key: number;
  /** From 1, where one line made several such calls. What Node does to finish a call keeps that call's number. */
  call?: number;
  /** With `call`: the line that called the function in which `site` lies. */
  from?: number;
  /** In a race: the request that it was made for, such as `GET /users/:id`. */
  request?: number;
  job?: PromiseJobKind;
  /** A tick or microtask of Node's own, in which none of the user's code was seen to run. */
  internal?: true;
  queuedAt: number;
  /** The step that ran it or cleared it. Absent if it was still waiting at the end. */
  leftAt?: number;
  cleared?: true;
  /** A timer's deadline. */
  dueMs?: number;
  /** A timer's duration. Node keeps one list for each. */
  delayMs?: number;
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
  /** The first event that Node emitted in this step to a listener of the user's, and the line that added the listener. */
  event?: number;
  listener?: number;
  /** The line of the error that nothing in this step caught. */
  error?: number;
}

export interface OutputLine {
  step: number;
  stream: 'stdout' | 'stderr';
  text: string;
  site?: number;
  /** Its callback had read the clock or `Math.random`, so its numbers may differ on real Node. */
  varies?: true;
  /** Earlier writes that began the line and did not end it, each with the length that the line had by then. */
  parts?: { step: number; length: number; site?: number }[];
}

/** Something worth pointing out. */
export interface Note {
  step: number;
  kind: 'late-timer' | 'pool-wait' | 'starvation' | 'unsettled';
  text: string;
  site?: number;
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
  sites: Place[];
  items: Item[];
  steps: Step[];
  output: OutputLine[];
  notes: Note[];
  decisions: Decision[];
  poolSize: number;
  /** Steps past the limit, which ran but are not listed. */
  omittedSteps: number;
}

export const EMPTY_TRACE: Trace = {
  texts: [],
  sites: [],
  items: [],
  steps: [],
  output: [],
  notes: [],
  decisions: [],
  poolSize: 0,
  omittedSteps: 0,
};

export const isJob = ({ kind }: Pick<Item, 'kind'>): boolean => kind === 'tick' || kind === 'microtask';

/** What runs in a step. Undefined for a wait. */
export const itemAt = ({ steps, items }: Trace, step: number): Item | undefined => items[steps[step]?.item ?? -1];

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
  problem?: { code: string; message: string; site?: Place };
  /** With `--verify`, how many real runs gave it. */
  observed?: number;
}

export interface Explanation {
  /** Absolute path. */
  script: string;
  nodeVersion: string;
  /** Whether `orders` holds every output, within the assumptions below. */
  complete: boolean;
  /** Why there may be more, in words. */
  bound?: string;
  schedules: number;
  /** The stall that the search allows for. */
  stallMs: number;
  /** How long the search takes each kind of I/O that the script uses to last. */
  latencies?: Partial<Record<IoKind, { minMs: number; maxMs: number }>>;
  /** That of the ordinary schedule comes first. */
  orders: Order[];
  /** With `--verify`: how often the script ran on real Node, and the outputs that are not among `orders`. */
  verification?: {
    runs: number;
    missing: { stdout: string[]; stderr: string[]; exitCode: number; observed: number }[];
  };
}
