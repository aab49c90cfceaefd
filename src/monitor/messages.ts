import type { Finding, Phase, Queue } from '../model/finding.ts';
import type { Frame } from '../source/function-source.ts';

export type Interval = { from: number; to: number };
export type RequestInfo = { route: string; traceId?: string; spanId?: string };

/** Something that the host timed itself: one long callback, or a long drain of ticks and microtasks. */
export type Span = Interval & {
  shape: 'callback' | 'chain' | 'drain';
  ms: number;
  /** The ticks and microtasks in a chain. */
  steps?: number;
  phase: Phase | null;
  queue: Queue | null;
  request: RequestInfo | null;
  /** Innermost first: where the application asked for the work that this continues. */
  askedAt?: CallSite[];
};

/** The short callbacks between two beats. Phase and request are those with most of the time, if any has. */
export type Crowd = {
  count: number;
  ms: number;
  phase: Phase | null;
  request: RequestInfo | null;
  askedAt?: CallSite[];
};

/** The loop did not turn from `from` to `to`. */
export type Stall = Interval & {
  ms: number;
  beforeLoop: boolean;
  entryLoading: boolean;
  /** Null unless callbacks are followed. */
  followed: { spans: Span[]; crowd: Crowd } | null;
  /** The process has not listened yet, and is still starting. */
  startingUp?: boolean;
  inFlight: string[];
  expected: Interval[];
};

export type CallSite = { frame: Frame; line: number; column: number };

/** `stack` is innermost first. */
export type PoolJob = { submittedAt: number; doneAt: number | null; stack: CallSite[]; request: RequestInfo | null };
export type PoolAnswer = { jobs: PoolJob[]; watchedSince: number | null; sizeSetting: string | undefined };

export type StatusSettings = {
  port: number;
  host: string;
  liveMaxBlockedMs: number;
  readyMaxDelayMs: number | null;
  /** The primary's pid, in a cluster worker. */
  primaryPid: number | null;
};

/** One caller of `monitor()`, `register` or `run`, and where its findings go. */
export type Subscription = {
  id: string;
  thresholdMs: number;
  file: string | undefined;
  stderr: boolean;
  source: boolean;
  /** Findings go back to the subscriber's thread. */
  listens: boolean;
  windowMs: number;
  follow: boolean;
  status: StatusSettings | undefined;
  summaryMs: number | undefined;
};

export type ProcessInfo = { title: string; cwd: string; launcher: boolean };

/** What every thread of a process needs to join its watchdog. */
export type Settings = {
  channel: string;
  thresholdMs: number;
  samplingMs: number;
  follow: boolean;
  /** Why there is no sampler, if there is none. */
  noSampler: string | null;
};

export type Hello = { threadId: number; buffer: SharedArrayBuffer };
export type WatchdogData = {
  settings: Settings;
  process: ProcessInfo;
  owner: Hello;
  poolSizeSetting: string | undefined;
};

export type Questions = {
  sourceMaps: { ask: Map<string, boolean>; answer: Record<string, string> };
  poolJobs: { ask: Interval; answer: PoolAnswer };
};

export type ToWatchdog =
  | { type: 'subscribe'; subscription: Subscription }
  | { type: 'unsubscribe'; id: string }
  | { type: 'stall'; stall: Stall }
  | { type: 'answer'; id: number; answer: Questions[keyof Questions]['answer'] }
  /** The host waits for the `flushed` flag. After `end` the thread is no longer watched. */
  | { type: 'flush'; next: 'continue' | 'disconnect' | 'end' }
  | { type: 'reconnect' };

export type ToHost =
  | { type: 'finding'; subscription: string; finding: Finding }
  | { type: 'watch-pool' }
  | { [Topic in keyof Questions]: { type: Topic; id: number; ask: Questions[Topic]['ask'] } }[keyof Questions];

export const channelOf = (settings: Settings, threadId: number): string => `${settings.channel}:${threadId}`;

/** Starts the title of each of our profiles; the host's clock follows it. */
export const PROFILE_TITLE = 'loopscope ';
