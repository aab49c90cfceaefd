export type Place = {
  /** Absolute path after source maps, or a `node:` module name. */
  file: string;
  line: number;
  function: string;
  /** Only in minified code, where a line holds many functions. From 0. */
  column?: number;
};

export const KINDS = ['block', 'starvation', 'pool', 'gc', 'paused'] as const;
export type FindingKind = (typeof KINDS)[number];

export const PHASES = ['main', 'timers', 'poll', 'check', 'close'] as const;
export type Phase = (typeof PHASES)[number];

export const QUEUES = ['nextTick', 'microtask'] as const;
export type Queue = (typeof QUEUES)[number];

/** What the time went on. */
export const ACTIVITIES = [
  'javascript',
  'json',
  'regexp',
  'sort',
  'clone',
  'sync-io',
  'sync-crypto',
  'sync-compression',
  'child-process',
  'module-loading',
  'native',
  'many-callbacks',
  'tick-chain',
  'promise-chain',
  'pool',
  'gc',
  'suspended',
  'monitor',
  'unknown',
] as const;
export type Activity = (typeof ACTIVITIES)[number];

/** Which thread a record is about, and when (ISO 8601). */
export type Origin = { time: string; hostname: string; pid: number; threadId: number };

/** Consecutive lines of one file. */
export type Excerpt = { file: string; firstLine: number; lines: string[] };

/** The stacks seen during one stall. */
export type Samples = {
  intervalMs: number;
  /** A call tree, parents before children. `parent` is an index, -1 at a root; `line` is where the function starts. */
  frames: (Place & { parent: number })[];
  /** The innermost frame of each sample, in time order. */
  ticks: number[];
};

export type PoolDetail = {
  threads: number | null;
  /** Cores that the process may use, after any CPU quota. */
  cores: number;
  /** Jobs that the culprit had running or queued. */
  jobs: number | null;
  moreThreadsWouldHelp: boolean | null;
};

/** The time that one package, the application's code, Node or the garbage collector took of a stall. */
export type StallPart = { name: string; ms: number };
export const OWN_CODE = 'your code';
export const NODE = 'Node';
export const GARBAGE_COLLECTION = 'garbage collection';

/** V8's heap. The trend is null until the heap has been seen for long enough. */
export type Heap = { usedBytes: number; limitBytes: number; growthBytesPerMin: number | null };

/** What a finding says of a stall about which nothing is known. */
export const unexplained = () =>
  ({
    kind: 'block',
    activity: 'unknown',
    phase: null,
    queue: null,
    culprit: null,
    caller: null,
    native: null,
    route: null,
    stack: [] as Place[],
    advice: '',
    expected: false,
  }) as const;

/** One stall. A field may be unknown (null), never wrong. `time` is when the stall began. */
export type Finding = Origin & {
  type: 'finding';
  /** A later record with the same id replaces this one. */
  id: string;
  kind: FindingKind;
  activity: Activity;
  durationMs: number;
  /** Reported while still stuck. */
  ongoing: boolean;
  phase: Phase | null;
  queue: Queue | null;
  /** For `pool`, the line that submitted the work; none for `paused`. */
  culprit: Place | null;
  /** The application's line on whose behalf a package or Node did the work, whether or not it was on the stack. */
  caller: Place | null;
  /** The built-in call that took the time, such as `JSON.parse`. */
  native: string | null;
  /** Such as `POST /logs`. */
  route: string | null;
  /** Innermost first. */
  stack: Place[];
  advice: string;
  /** The process only starts others, as npm does. */
  launcher: boolean;
  /** The application marked this stall as expected. */
  expected: boolean;
  /** The call on the application's line, as it is written there, such as `Order.findAll`. */
  call?: string;
  /** The package that the application called. Without a caller, the package that was running. */
  package?: string;
  /** Who took the time, largest first. */
  parts?: StallPart[];
  /** The first and last line of the loop or function that holds the application's line, where samples can fall on any. */
  lines?: [number, number];
  /** The name of the rule that gave the advice. */
  rule?: string;
  /** The stall came before the process first listened. */
  startUp?: boolean;
  /** The thread's own CPU time. */
  cpuMs?: number;
  /** Time that the thread was ready to run but had no core. It is not the code's. */
  runQueueMs?: number;
  /** For a stall that was only the wait for a core: the line that was trying to run. It is not to blame. */
  running?: Place;
  heap?: Heap;
  /** The part of the stall that the culprit accounts for, from 0 to 1. */
  share?: number;
  /** Why evidence is thin or missing. */
  note?: string;
  /** Requests that were open, where requests are not followed. */
  inFlight?: string[];
  traceId?: string;
  spanId?: string;
  /** The W3C trace flags: 1 if the trace is sampled. */
  traceFlags?: number;
  gcMs?: number;
  /** Time that a container's CPU limit held the process back. */
  throttledMs?: number;
  pool?: PoolDetail;
  excerpts?: Excerpt[];
  samples?: Samples;
};
