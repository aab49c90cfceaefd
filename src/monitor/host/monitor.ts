import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { threadId } from 'node:worker_threads';
import { LoopscopeError, messageOf } from '../../model/errors.ts';
import type { Finding } from '../../model/finding.ts';
import { RecordingFile } from '../../model/recording-file.ts';
import { now } from '../clock.ts';
import { streamNamedBy } from '../output/standard-stream.ts';
import { PRODUCTION_MS, RUN_MS } from '../sampling.ts';
import { SLOT } from '../shared-state.ts';
import { readStats, type Stats } from '../stats.ts';
import { warn } from '../warn.ts';
import { Engine, runningEngine } from './engine.ts';
import { expectedStallsProbe } from './expected-stalls.ts';
import { DEFAULT_THRESHOLD_MS, type MonitorOptions, resolveOptions } from './options.ts';
import { servingProbe } from './probes.ts';
import { processInfo } from './process-info.ts';
import { statusSettings, statusUrl } from './status-options.ts';

/** Who started a monitor, which decides where its findings go and how closely it looks. */
export type Starter = { by: 'monitor' | 'register' } | { by: 'run'; lossMarker?: string; traceFile?: string };

const WINDOW_MS = { production: 10_000, run: 1000 };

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

/** Fails early for a recording that cannot be written. Opening a pipe to try it would end its reader's input. */
function checkRecording(file: string): void {
  if (!streamNamedBy(file) && !(existsSync(file) && statSync(file).isFIFO())) new RecordingFile(file).close();
}

const recordingPath = (json: string | undefined) => json && resolve(processInfo().cwd, json);

export function startMonitor(options: MonitorOptions, starter: Starter): Monitor {
  const { thresholdMs = DEFAULT_THRESHOLD_MS, routes = false, source = false, sampling = 'safe' } = options;
  const underRun = starter.by === 'run';
  const file = recordingPath(options.json);
  if (file) checkRecording(file);
  const listeners = new Set<FindingListener>();
  const id = `${threadId}:${now()}`;
  const status = statusSettings(options);
  const samplingMs = underRun ? RUN_MS : PRODUCTION_MS;
  const traceFile = underRun ? starter.traceFile : undefined;
  const engine = Engine.obtain({ thresholdMs, samplingMs, sampling, follow: routes, underRun, traceFile });
  engine.add({
    subscription: {
      id,
      thresholdMs,
      file,
      source,
      lossMarker: underRun ? starter.lossMarker : undefined,
      windowMs: underRun ? WINDOW_MS.run : WINDOW_MS.production,
      follow: routes,
      status,
      summaryMs: options.summaryMs,
      stderr: starter.by === 'register' && !file,
      listens: starter.by === 'monitor',
    },
    deliver: (finding) => {
      for (const listener of listeners) void callListener(listener, finding);
    },
  });
  if (options.readyPorts) engine.probes.find(servingProbe)?.serving.requirePorts(options.readyPorts);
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
  if (runningEngine()?.recordsTo(recordingPath(resolved.json))) resolved.json = undefined;
  return startMonitor(resolved, { by: 'monitor' });
}

/** Runs `work` at once. A stall inside it is recorded as expected, and is neither announced nor counted. */
export function expectStall<T>(work: () => T): T {
  const probe = runningEngine()?.probes.find(expectedStallsProbe);
  return probe ? probe.expect(work) : work();
}
