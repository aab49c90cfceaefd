import { causePlace } from '../../model/causes.ts';
import { formatMs } from '../../model/format.ts';
import type { Scripts } from '../../source/scripts.ts';
import type { Interval, Stall } from '../messages.ts';
import { SPARSE_MS } from '../sampling.ts';
import type { Diagnosis } from './diagnosis.ts';
import { type Context, examine, type Examined, verdictOn } from './examine.ts';
import { CauseHistory } from './history.ts';
import { withNativeCalls } from './late-samples.ts';
import type { Sample } from './profile.ts';
import { areDense, heaviestGroup, isWritten, type Located, locate, shareOf, weighByTime } from './samples.ts';
import { type StallStretch, stretchesOf } from './stretches.ts';
import { type Freeze, lostTime, suspension } from './suspension.ts';
import { unsampled } from './unsampled.ts';

const STARVED_CPU_SHARE = 0.3;
const CROWDED_SHARE = 0.1;

export type Evidence = {
  /** Those taken during the stall, timed and forced, or why there are none. */
  samples: Sample[] | string;
  samplingMs: number;
  thresholdMs: number;
  freezes: readonly Freeze[];
  /** The whole process's CPU time. */
  cpuMsIn: (interval: Interval) => number;
  /** The samples of the seconds around the stall, which show what fills a heap. */
  nearby?: Sample[] | undefined;
  isWorker?: boolean;
  /** What this thread's earlier stalls showed. */
  history?: CauseHistory;
  scripts: Scripts;
};

/** Turns one stall into its findings, longest first. */
export function diagnoseStall(stall: Stall, evidence: Evidence): Diagnosis[] {
  const { samplingMs, thresholdMs, freezes, scripts } = evidence;
  const located = typeof evidence.samples === 'string' ? [] : locate(evidence.samples, scripts);
  const hasSqlite = samplingMs === SPARSE_MS;
  const interval = { from: stall.to - stall.ms, to: stall.to };
  const samples = areDense(located, interval)
    ? located
    : withNativeCalls(weighByTime(located, interval), interval, hasSqlite);
  const { suspendedMs } = lostTime(stall, freezes, samples, samplingMs);
  if (suspendedMs > 0 && stall.ms - suspendedMs < thresholdMs) return [suspension(stall, stall.ms)];

  const paused = suspendedMs >= thresholdMs ? [suspension(stall, suspendedMs)] : [];
  if (typeof evidence.samples === 'string') {
    const diagnosis = unsampled({ ...stall, ms: stall.ms - suspendedMs }, evidence.samples);
    return [withWaits(diagnosis, stall, 0, evidence), ...paused];
  }
  const { isWorker = false, history = new CauseHistory() } = evidence;
  const context: Context = {
    stall,
    scripts,
    heap: stall.heap ?? null,
    isWorker,
    hasSqlite,
    history,
    nearby: evidence.nearby ?? [],
  };
  const lostIn = (stretch: StallStretch) => lostTime(stretch, freezes, samples, samplingMs);
  const stretches = stretchesOf(stall, samples, thresholdMs).map((stretch) => ({
    ...stretch,
    // Too short a freeze to report may be the watchdog's own bad luck, so the stall keeps that time.
    ms: stretch.ms - (paused.length > 0 ? lostIn(stretch).suspendedMs : 0),
  }));
  const diagnoses = joinPhases(stretches.map((stretch) => examine(stretch, context)))
    .filter(({ stretch }) => stretch.ms >= thresholdMs)
    .map((examined) => {
      const { stretch } = examined;
      const { throttledMs } = lostIn(stretch);
      return didNotRun(stretch, throttledMs, evidence)
        ? suspension(stretch, stretch.ms, { throttledMs, runQueueMs: runQueueMsIn(stretch.ms, stall) })
        : withWaits(verdictOn(examined, context), stall, throttledMs, evidence);
    });
  return [...diagnoses, ...paused].sort((a, b) => b.durationMs - a.durationMs);
}

/**
 * One call can block in several callbacks, as when a driver parses rows and an ORM then builds objects from them.
 * Those make one finding. The same callback again is another call, and gets its own.
 */
function joinPhases(all: Examined[]): Examined[] {
  const rootOf = ({ sources }: Located) => sources.find(isWritten);
  const jobs: { key: string | null; roots: Set<unknown>; phases: Examined[] }[] = [];
  for (const examined of all.toSorted((a, b) => b.stretch.ms - a.stretch.ms)) {
    const place = causePlace(examined.accusation);
    const key = place && `${place.file}:${place.line}|${examined.stretch.timed?.request?.route}`;
    const [typical] = heaviestGroup(examined.code, rootOf);
    const root = typical && rootOf(typical);
    const job = jobs.find((other) => key && other.key === key && !other.roots.has(root));
    if (job) {
      job.phases.push(examined);
      job.roots.add(root);
    } else jobs.push({ key, roots: new Set([root]), phases: [examined] });
  }
  return jobs.map(({ phases }) => {
    const longest = phases[0] as Examined;
    if (phases.length === 1) return longest;
    const stretch = {
      ...longest.stretch,
      from: Math.min(...phases.map((phase) => phase.stretch.from)),
      to: Math.max(...phases.map((phase) => phase.stretch.to)),
      ms: phases.reduce((ms, phase) => ms + phase.stretch.ms, 0),
      samples: phases.flatMap((phase) => phase.stretch.samples).sort((a, b) => a.at - b.at),
    };
    return { ...longest, stretch };
  });
}

/** A stretch's share of its stall's wait for a core. The thread's figures begin a little before the stall does. */
function runQueueMsIn(ms: number, stall: Stall): number {
  const { cpuMs = 0, runQueueMs = 0 } = stall.threadTime ?? {};
  return (runQueueMs / Math.max(stall.ms, cpuMs + runQueueMs)) * ms;
}

/** Sets apart the time that the thread was kept from a core. A stall that is too short without it is not the code's. */
function withWaits(diagnosis: Diagnosis, stall: Stall, throttledMs: number, evidence: Evidence): Diagnosis {
  const { from, durationMs, advice, expected } = diagnosis;
  // Linux counts a throttled thread as waiting too, but there the code's own use of the CPU is the reason.
  const queuedMs = Math.max(0, runQueueMsIn(durationMs, stall) - throttledMs);
  const cpuMs = stall.threadTime && Math.min(1, stall.threadTime.cpuMs / stall.ms) * durationMs;
  // On a crowded machine a collection also sleeps, while its helper threads wait for their cores.
  const sleptMs = Math.max(0, durationMs - (cpuMs ?? durationMs) - queuedMs - throttledMs);
  const runQueueMs = queuedMs + (queuedMs > durationMs * CROWDED_SHARE ? Math.min(sleptMs, diagnosis.gcMs ?? 0) : 0);
  const running = causePlace(diagnosis);
  const times = cpuMs === undefined ? {} : { cpuMs: Math.round(cpuMs) };
  if (runQueueMs >= 1 && durationMs - runQueueMs < evidence.thresholdMs)
    return {
      ...suspension({ from, to: from + durationMs }, durationMs, { runQueueMs }),
      ...times,
      ...(running && { running }),
      expected,
    };
  const heldMs = Math.round(Math.min(durationMs, throttledMs));
  return {
    ...diagnosis,
    ...times,
    ...(runQueueMs >= 1 && { runQueueMs: Math.round(runQueueMs) }),
    ...(heldMs >= 1 && {
      throttledMs: heldMs,
      advice: `${advice} The CPU limit added at least ${formatMs(heldMs)}; raising it would shorten the stall.`.trim(),
    }),
  };
}

/** Late without having run: waiting in the poll phase, or not given a core. */
function didNotRun(stretch: StallStretch, throttledMs: number, { samplingMs, cpuMsIn }: Evidence): boolean {
  const { samples, ms } = stretch;
  const inState = (...states: Sample['state'][]) =>
    samples.filter(({ state, weight }) => weight > 0 && states.includes(state));
  if (shareOf(inState('idle'), samples) > 0.5) return true;
  const working = inState('code', 'gc').length;
  // With sparse samples, a call that sleeps can have none, and uses no CPU either.
  const isThin = working < 3 && Math.max(working, samplingMs > 25 ? 1 : 0) * samplingMs < ms * STARVED_CPU_SHARE;
  return isThin && (throttledMs > ms / 2 || cpuMsIn(stretch) < (stretch.to - stretch.from) * STARVED_CPU_SHARE);
}
