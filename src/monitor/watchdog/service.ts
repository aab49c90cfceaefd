import type { Finding } from '../../model/finding.ts';
import type { RecordingRecord } from '../../model/recording.ts';
import type { Scripts } from '../../source/scripts.ts';
import type { RouteTimes } from '../account/messages.ts';
import type { Profile } from '../diagnose/profile.ts';
import type { Interval, ProcessInfo, Settings, Subscription } from '../messages.ts';
import type { Beat } from '../shared-state.ts';
import type { ProcessClock } from './process-clock.ts';
import type { WatchedThread } from './watched-thread.ts';

/** What the watchdog shares with its threads and services. */
export type WatchdogContext = {
  readonly settings: Settings;
  readonly process: ProcessInfo;
  /** UV_THREADPOOL_SIZE when the monitor started. */
  readonly poolSizeSetting: string | undefined;
  readonly clock: ProcessClock;
  readonly scripts: Scripts;
  readonly threads: ReadonlyMap<number, WatchedThread>;
  /** The thread that started the watchdog, as a rule the main one. */
  readonly owner: WatchedThread;
  readonly services: readonly Service[];
  /** How long a recording's windows are; null when nothing is recorded. */
  windowMs(): number | null;
  report(finding: Finding, thread: WatchedThread): void;
  /** Appends to each subscriber's recording. */
  record(record: RecordingRecord): void;
};

/** One job of the watchdog. A probe's counterpart listens on `thread.port` from `onThread`. */
export type Service = {
  onThread?(thread: WatchedThread): void;
  /** All the monitors of the process, whenever they change, and none once it is ending. */
  onSubscriptions?(subscriptions: readonly Subscription[]): void;
  onTick?(at: number): void;
  onBeat?(beat: Beat, thread: WatchedThread): void;
  /** Every finding, before any cap. */
  onFinding?(finding: Finding, thread: WatchedThread): void;
  /** Each profile as it ends. It is imported only if `read` is called. */
  onProfile?(thread: WatchedThread, period: Interval, read: () => Profile): void;
  /** What the requests that have lately ended add to their routes' totals. */
  onRouteTimes?(times: RouteTimes[], thread: WatchedThread): void;
  /** The thread waits for this, and still answers questions. After a final flush it is no longer watched. */
  onFlush?(thread: WatchedThread, isFinal: boolean): Promise<void> | void;
};
