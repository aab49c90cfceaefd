import { resolve } from 'node:path';
import { threadId } from 'node:worker_threads';
import { LoopscopeError, messageOf } from '../../model/errors.ts';
import type { Finding } from '../../model/finding.ts';
import { RecordingFile } from '../../model/recording-file.ts';
import { now } from '../clock.ts';
import { SLOT } from '../shared-state.ts';
import { readStats, type Stats } from '../stats.ts';
import { warn } from '../warn.ts';
import { Engine, runningEngine } from './engine.ts';
import { expectedStallsProbe } from './expected-stalls.ts';
import { DEFAULT_THRESHOLD_MS, type MonitorOptions, resolveOptions } from './options.ts';
import { servingProbe } from './probes.ts';
import { statusSettings, statusUrl } from './status-options.ts';

/** How closely to look: production pays for less than a run at a desk does. */
export type Pace = { samplingMs: number; windowMs: number; underRun?: boolean; traceFile?: string | undefined };
// On Windows, V8 may wait out any period under 100 ms by spinning a core (cpu-profiler.cc).
export const PRODUCTION: Pace = { samplingMs: process.platform === 'win32' ? 110 : 20, windowMs: 10_000 };

export type FindingListener = (finding: Finding) => void;

export type Monitor = {
  /** Findings arrive soon after each stall. One that began as `ongoing` comes again with the same `id`. */
  on(event: 'finding', listener: FindingListener): Monitor;
  off(event: 'finding', listener: FindingListener): Monitor;
  stats(): Stats;
  /** Where the status server answers; null if it has no port. */
  statusUrl(): string | null;
  /** Fails `/ready` from now on, as a shutdown should before it closes its server. */
  drain(): void;
  /** Delivers the last findings, then stops. */
  stop(): void;
};

export function startMonitor(options: MonitorOptions, pace: Pace, delivery: 'listeners' | 'stderr' | 'file'): Monitor {
  const { thresholdMs = DEFAULT_THRESHOLD_MS, routes = false, source = false } = options;
  const file = options.json && resolve(options.json);
  if (file) new RecordingFile(file).close();
  const listeners = new Set<FindingListener>();
  const id = `${threadId}:${now()}`;
  const status = statusSettings(options);
  const engine = Engine.obtain({
    thresholdMs,
    samplingMs: pace.samplingMs,
    follow: routes,
    underRun: pace.underRun ?? false,
    traceFile: pace.traceFile,
  });
  engine.add({
    subscription: {
      id,
      thresholdMs,
      file,
      source,
      windowMs: pace.windowMs,
      follow: routes,
      status,
      summaryMs: options.summaryMs,
      stderr: delivery === 'stderr',
      listens: delivery === 'listeners',
    },
    deliver: (finding) => {
      for (const listener of listeners) void callListener(listener, finding);
    },
  });
  let finalStats: Stats | undefined;
  const handle: Monitor = {
    on(event, listener) {
      if (event !== 'finding')
        throw new LoopscopeError('LOOPSCOPE_BAD_OPTION', `There is no "${String(event)}" event. Listen for "finding".`);
      listeners.add(listener);
      return handle;
    },
    off(_event, listener) {
      listeners.delete(listener);
      return handle;
    },
    stats: () => finalStats ?? readStats(engine.state),
    statusUrl: () => (status && !finalStats ? statusUrl(status.host, engine.state.get(SLOT.statusPort)) : null),
    drain: () => engine.probes.find(servingProbe)?.serving.drain(),
    stop() {
      if (finalStats) return;
      // Set first, as a listener may call `stop` again.
      finalStats = readStats(engine.state);
      engine.remove(id);
      finalStats = readStats(engine.state);
    },
  };
  return handle;
}

async function callListener(listener: (finding: Finding) => unknown, finding: Finding): Promise<void> {
  try {
    await listener(finding);
  } catch (error) {
    warn(
      'LOOPSCOPE_LISTENER_FAILED',
      `A 'finding' listener threw (${messageOf(error)}). Fix the listener; monitoring goes on.`,
    );
  }
}

/**
 * Starts watching this thread's event loop. It never holds the process open.
 *
 * @example
 * monitor({ thresholdMs: 100 }).on('finding', (finding) => log.warn(finding));
 */
export function monitor(options: MonitorOptions = {}): Monitor {
  const resolved = resolveOptions(options);
  // With `register` also running, the recording that the environment names has its writer already.
  if (runningEngine()?.recordsTo(resolved.json && resolve(resolved.json))) resolved.json = undefined;
  return startMonitor(resolved, PRODUCTION, 'listeners');
}

/** Runs `work` at once. A stall inside it is recorded as expected, and is neither announced nor counted. */
export function expectStall<T>(work: () => T): T {
  const probe = runningEngine()?.probes.find(expectedStallsProbe);
  return probe ? probe.expect(work) : work();
}
