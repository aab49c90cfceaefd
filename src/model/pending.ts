import type { Origin, Place } from './finding.ts';

/** Those that most often keep a finished program alive come first. */
export const HOLDER_KINDS = [
  'interval',
  'timeout',
  'immediate',
  'server',
  'socket',
  'udp',
  'watcher',
  'child',
  'worker',
  'port',
  'stdin',
  'channel',
  'connection',
  'job',
  'handle',
] as const;
export type HolderKind = (typeof HOLDER_KINDS)[number];

/** Something that keeps a thread's loop alive. */
export type Holder = {
  kind: HolderKind;
  /** An address, a program's name or a timer's delay. */
  detail: string | null;
  count: number;
  /** The application's line that made it, directly or through a package. Known only if it was watched being made. */
  openedAt: Place | null;
  /** Otherwise, the function that it calls, or the package's line that made it. */
  callback: Place | null;
};

/** The application's functions that wait for one promise, innermost first. */
export type StuckAwait = { stack: Place[] };

/** Requests of one route that wait at one place. `waitedMs` is that of the oldest. */
export type UnansweredRequest = StuckAwait & { route: string; count: number; waitedMs: number };

/** What one thread has not finished. A later record of the same thread replaces this one. */
export type Pending = Origin & {
  type: 'pending';
  holders: Holder[];
  requests: UnansweredRequest[];
  /** Only once the loop has run out of work, so that they can never finish. */
  awaits: StuckAwait[];
};
