import type { Finding, Origin, Place } from './finding.ts';
import type { Pending } from './pending.ts';
import type { Route, RoutesRecord } from './routes.ts';

export const FORMAT_VERSION = 1;

/** Each process writes one before its other records. */
export type Header = Origin & {
  type: 'header';
  format: 'loopscope';
  version: number;
  node: string;
  /** The entry script's name, without its arguments. */
  title: string;
  /** The working directory, which paths are shown relative to. */
  cwd: string;
  thresholdMs: number;
  launcher: boolean;
};

export type Delay = {
  count: number;
  minMs: number;
  meanMs: number;
  maxMs: number;
  stddevMs: number;
  p50Ms: number;
  p90Ms: number;
  p99Ms: number;
  /** `[upper bound in ms, count]` for each bucket in use, so that windows can be added up. */
  buckets: [number, number][];
};

/** One thread over a stretch of time that begins at `time`. */
export type Window = Origin & {
  type: 'window';
  durationMs: number;
  delay: Delay;
  /** From 0 to 1. */
  utilization: number;
  /** The longest wait for a pool thread; null if the pool was not probed. */
  poolWaitMs: number | null;
  /** Only in a window that a reader has merged from several: how long those were nearly full. */
  overloadedMs?: number;
  /** Lines that used the most time in the window, stalls or not. */
  busiest?: (Place & { ms: number })[];
};

/** Stalls past the cap for one cause: counted, not written one by one. */
export type Repeats = Origin & {
  type: 'repeats';
  /** The id of an earlier finding with the same cause, or '' once there are too many causes to keep apart. */
  of: string;
  count: number;
  totalMs: number;
  maxMs: number;
  /** The part of `totalMs` that was spent waiting for a core. */
  runQueueMs?: number;
  /** How long before `time` the first of these stalls began. */
  spanMs?: number;
};

/** The process listened for the first time, which ends its start-up. */
export type Listening = Origin & { type: 'listening' };

/** Records that could not be written. */
export type Lost = Origin & { type: 'lost'; count: number; reason: string };

export type RecordingRecord = Header | Finding | Window | Repeats | Listening | Lost | Pending | RoutesRecord;

/** One or more recordings, read and merged. Each list is in time order. */
export type Recording = {
  headers: Header[];
  findings: Finding[];
  windows: Window[];
  repeats: Repeats[];
  lost: Lost[];
  /** The latest of each thread. */
  pending: Pending[];
  /** Added up over all `routes` records. */
  routes: Route[];
};

export const processKey = ({ hostname, pid }: Origin): string => `${hostname}/${pid}`;
export const threadKey = (origin: Origin): string => `${processKey(origin)}/${origin.threadId}`;
