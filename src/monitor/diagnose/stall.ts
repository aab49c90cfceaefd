import type { Scripts } from '../../source/scripts.ts';
import type { Interval, Stall } from '../messages.ts';
import { callTreeOf } from './call-tree.ts';
import { type Blame, blameFor, byFunction, type Located, locate } from './culprit.ts';
import { blank, type Diagnosis, isExpected } from './diagnosis.ts';
import { codeSamples, gcShare, isMostlyCollecting } from './garbage-collection.ts';
import { loopPosition } from './loop-position.ts';
import { type Part, partsOf } from './parts.ts';
import type { Sample } from './profile.ts';
import { blameForSpread, isSpreadOut } from './spread.ts';
import { blameForChain, isChain, looksLikeChain } from './starvation.ts';
import { type Freeze, lostTime, suspension } from './suspension.ts';
import { unsampled } from './unsampled.ts';

/** Below this share of the samples, the application's code was only passing by. */
const MIN_OWNED_SHARE = 0.2;
const STARVED_CPU_SHARE = 0.3;

export type Evidence = {
  /** Those taken during the stall, or why there are none. */
  samples: Sample[] | string;
  samplingMs: number;
  thresholdMs: number;
  freezes: readonly Freeze[];
  /** The whole process's CPU time. */
  cpuMsIn: (interval: Interval) => number;
  scripts: Scripts;
};

/** Turns one stall into its findings, longest first. */
export function diagnoseStall(stall: Stall, evidence: Evidence): Diagnosis[] {
  const { samplingMs, thresholdMs, freezes } = evidence;
  const all = typeof evidence.samples === 'string' ? [] : locate(evidence.samples, evidence.scripts);
  const samples = all.filter(({ forced }) => !forced);
  const { suspendedMs } = lostTime(stall, freezes, samples, samplingMs);
  if (suspendedMs > 0 && stall.ms - suspendedMs < thresholdMs) return [suspension(stall, stall.ms)];

  const paused = suspendedMs >= thresholdMs ? [suspension(stall, suspendedMs)] : [];
  if (typeof evidence.samples === 'string')
    return [unsampled({ ...stall, ms: stall.ms - suspendedMs }, evidence.samples), ...paused];
  const parts = partsOf(stall, samples, thresholdMs, samplingMs).flatMap((part) => {
    const lost = lostTime(part, freezes, samples, samplingMs);
    // Too short a freeze to report may be the watchdog's own bad luck, so the stall keeps that time.
    const ms = part.ms - (paused.length > 0 ? lost.suspendedMs : 0);
    if (ms < thresholdMs) return [];
    const forced = all.filter((sample) => sample.forced && sample.at >= part.from && sample.at <= part.to);
    const diagnosis = didNotRun(part, lost.throttledMs, evidence)
      ? suspension(part, ms)
      : diagnosePart({ ...part, ms }, stall, forced);
    return lost.throttledMs >= 1
      ? { ...diagnosis, throttledMs: Math.round(Math.min(ms, lost.throttledMs)) }
      : diagnosis;
  });
  return [...parts, ...paused].sort((a, b) => b.durationMs - a.durationMs);
}

/** Late without having run: waiting in the poll phase, or not given a core. */
function didNotRun(part: Part, throttledMs: number, { samplingMs, cpuMsIn }: Evidence): boolean {
  const count = (...states: Sample['state'][]) => part.samples.filter(({ state }) => states.includes(state)).length;
  if (count('idle') > part.samples.length / 2) return true;
  const workedMs = count('code', 'gc') * samplingMs;
  const isThin = count('code', 'gc') < 3 && workedMs < part.ms * STARVED_CPU_SHARE;
  return isThin && (throttledMs > part.ms / 2 || cpuMsIn(part) < (part.to - part.from) * STARVED_CPU_SHARE);
}

function diagnosePart(part: Part, stall: Stall, forced: Located[]): Diagnosis {
  const { timed } = part;
  const samples = part.samples.filter(({ state }) => state !== 'idle');
  const code = codeSamples(samples, forced);
  const seen = loopPosition(code);
  const isStartUp = stall.beforeLoop || (stall.entryLoading && seen.inLoader);
  const hostKnowsQueue = timed?.shape === 'callback' || timed?.shape === 'chain';
  const queue = seen.inLoader && isStartUp ? null : hostKnowsQueue ? timed.queue : seen.queue;
  const chain =
    queue &&
    !seen.inLoader &&
    (timed ? timed.shape === 'chain' && isChain(code, timed.steps) : looksLikeChain(samples, queue))
      ? queue
      : null;

  const ownedShare = byFunction(code).flat().length / Math.max(1, code.length);
  const suspect = chain ? blameForChain(code, chain) : ownedShare >= MIN_OWNED_SHARE ? blameFor(code) : null;
  const isChance = suspect && !chain && isSpreadOut(suspect, code);
  const blame = isChance ? blameForSpread(code, suspect) : suspect;
  const diagnosis: Diagnosis = {
    ...blank(part, part.ms),
    activity: seen.inLoader || suspect?.activity === 'module-loading' ? 'module-loading' : 'unknown',
    phase: isStartUp ? 'main' : (timed?.phase ?? seen.phase),
    queue,
    // A collection with no code to blame interrupted that request by chance.
    ...((blame || gcShare(samples) <= 0.5) && timed?.request),
    ...(blame
      ? accusation(blame, code.length)
      : { note: isChance ? 'No one line stands out.' : whyNoLine(samples, seen.inLoader) }),
    expected: isExpected(part, part.ms, stall.expected),
    ...(stall.inFlight.length > 0 && { inFlight: stall.inFlight }),
    ...(gcShare(samples) > 0 && { gcMs: Math.round(gcShare(samples) * part.ms) }),
    ...(samples.length > 0 && { samples: callTreeOf(samples, part.ms) }),
  };

  if (chain)
    return { ...diagnosis, kind: 'starvation', activity: chain === 'nextTick' ? 'tick-chain' : 'promise-chain' };
  // A built-in that allocates, as JSON.parse does, is its own explanation.
  if (diagnosis.activity !== 'javascript' && diagnosis.activity !== 'unknown') return diagnosis;
  // Where the collector merely interrupts a crowd of callbacks, or code in a package, it has to be most of the time.
  const isPlainCode = timed?.shape !== 'crowd' && !diagnosis.caller;
  if (isMostlyCollecting(samples) && (isPlainCode || gcShare(samples) > 0.5))
    return { ...diagnosis, kind: 'gc', activity: 'gc' };
  return timed?.shape === 'crowd' ? { ...diagnosis, activity: 'many-callbacks' } : diagnosis;
}

function accusation(blame: Blame, sampleCount: number): Partial<Diagnosis> {
  const { activity, native, culprit, caller, stack, sources } = blame;
  const share = Math.round((blame.samples.length / sampleCount) * 100) / 100;
  const thin = blame.samples.length < 2 ? 'This rests on a single sample.' : undefined;
  const note = [blame.note, thin].filter(Boolean).join(' ');
  const excerpts = sources.flatMap(
    (source, index) => source.text()?.excerpt(index === 0 ? culprit : (caller ?? culprit)) ?? [],
  );
  return { activity, native, culprit, caller, stack, share, excerpts, ...(note && { note }) };
}

function whyNoLine(samples: Located[], inLoader: boolean): string {
  if (samples.length === 0) return 'No sample fell inside this stall.';
  if (inLoader) return 'The time went on reading and compiling modules.';
  return gcShare(samples) > 0.5
    ? 'No one piece of code ran between the collections.'
    : 'The time went on Node itself, with none of your code on the stack.';
}
