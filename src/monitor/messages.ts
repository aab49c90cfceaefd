import type { Finding, Heap, Phase, Queue } from '../model/finding.ts';
import type { Frame } from '../source/function-source.ts';
import { topic } from './port.ts';

export type Interval = { from: number; to: number };
export type RequestInfo = { route: string; traceId?: string; spanId?: string; traceFlags?: number };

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
export type ShortCallbacks = {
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
  followed: { spans: Span[]; shortCallbacks: ShortCallbacks } | null;
  /** Where callbacks are not followed: long runs of a label, or of the turn that read a request. */
  requests?: (Interval & { request: RequestInfo })[];
  /** The thread's own CPU time, and its time spent waiting for a core, where the system tells them. */
  threadTime?: { cpuMs: number; runQueueMs: number };
  heap?: Heap;
  inFlight: string[];
  expected: Interval[];
  /** Why the monitor itself held the loop, if it did. */
  ownWork?: string;
};

export type CallSite = { frame: Frame; line: number; column: number };

/** `stack` is innermost first. */
export type PoolJob = { submittedAt: number; doneAt: number | null; stack: CallSite[]; request: RequestInfo | null };
export type PoolAnswer = { jobs: PoolJob[]; watchedSince: number | null; sizeSetting: string | undefined };

export type StatusSettings = {
  port: number;
  host: string;
  liveMaxBlockedMs: number;
  readyMaxBlockedMs: number;
  readyMaxDelayMs: number | null;
  /** The primary's pid, in a cluster worker. */
  primaryPid: number | null;
};

/** One caller of `monitor()`, `register` or `run`, and where its findings go. */
export type Subscription = {
  id: string;
  thresholdMs: number;
  file: string | undefined;
  /** A file to delete if a record is lost. */
  lossMarker: string | undefined;
  stderr: boolean;
  source: boolean;
  /** Findings go back to the subscriber's thread. */
  listens: boolean;
  windowMs: number;
  follow: boolean;
  status: StatusSettings | undefined;
  summaryMs: number | undefined;
};

export type ProcessInfo = {
  title: string;
  cwd: string;
  launcher: boolean;
  /** The file that stands for standard error, where a process manager has not connected the two. */
  errorLog?: string | undefined;
};

/** What every thread of a process needs to join its watchdog. */
export type Settings = {
  channel: string;
  thresholdMs: number;
  /** The period for a thread with no native code that sleeps. With `fast`, for any thread. */
  samplingMs: number;
  sampling: 'safe' | 'fast';
  follow: boolean;
  /** Started by `loopscope run`, which pays for more detail than production does. */
  underRun: boolean;
  /** Where `run --trace` wants each callback written. */
  traceFile?: string | undefined;
  /** `node:inspector` was loaded before the monitor, so a session may be reading the console. */
  hostUsesInspector: boolean;
  /** Counts the watchdog's restarts, so that workers notice them. */
  restarts: Int32Array;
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

/** What follows a flush: the thread goes on being watched, may be about to end, or ends. */
export type AfterFlush = 'continue' | 'disconnect' | 'end';

// To the watchdog. A probe declares any further topics in a file of its own.
export const HELLO = topic<Hello>('hello');
export const SUBSCRIBE = topic<Subscription>('subscribe');
export const UNSUBSCRIBE = topic<string>('unsubscribe');
export const STALL = topic<Stall>('stall');
/** The sender waits for the `flushed` flag. */
export const FLUSH = topic<AfterFlush>('flush');
export const RECONNECT = topic('reconnect');
export const SERVING_BEGAN = topic<{ listenedAt: number | null; files: string[] }>('serving-began');

// To a watched thread.
export const FINDING = topic<{ subscription: string; finding: Finding }>('finding');
export const WATCH_POOL = topic('watch-pool');
export const POOL_JOBS = topic<Interval, PoolAnswer>('pool-jobs');
export const SOURCE_MAPS = topic<Map<string, boolean>, Record<string, string>>('source-maps');

export const channelOf = (settings: Settings, threadId: number): string => `${settings.channel}:${threadId}`;
