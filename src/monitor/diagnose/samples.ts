import type { FunctionSource } from '../../source/function-source.ts';
import type { WrittenCall } from '../../source/outline.ts';
import type { Scripts } from '../../source/scripts.ts';
import type { Interval } from '../messages.ts';
import { groupsOf } from './diagnosis.ts';
import type { CallPath, Sample } from './profile.ts';

/** Timed samples this close together describe a stall by themselves. */
const DENSE_GAP_MS = 35;
const ENOUGH_TIMED = 12;
/** A forced sample waits for JavaScript to run, so a long gap before one was spent somewhere that it cannot see. */
const LONGEST_FORCED_GAP_MS = 25;

/** A sample with its functions found, outermost first, and its weight among the samples of its stall. */
export type Located = Sample & {
  sources: FunctionSource[];
  weight: number;
  /** For a sample that a native call held back: the calls in its innermost function that can have done so. */
  suspects?: WrittenCall[];
};

/** Timed samples weigh the same, and forced ones nothing. */
export function locate(samples: readonly Sample[], scripts: Scripts): Located[] {
  const known = new Map<CallPath, FunctionSource[]>();
  return samples.map((sample) => {
    const sources = known.get(sample.path) ?? sample.path.frames.map((frame) => scripts.sourceOf(frame));
    known.set(sample.path, sources);
    return { ...sample, sources, weight: sample.forced ? 0 : 1 };
  });
}

export function areDense(samples: readonly Sample[], { from, to }: Interval): boolean {
  const timed = samples.filter(({ forced }) => !forced).length;
  return timed >= ENOUGH_TIMED || (timed >= 2 && (to - from) / timed <= DENSE_GAP_MS);
}

/** Where timed samples are few, forced ones count too, and each sample stands for the time since the one before. */
export function weighByTime(samples: Located[], { from }: Interval): Located[] {
  return samples.map((sample, index) => {
    const gapMs = Math.max(0.01, sample.at - (samples[index - 1]?.at ?? Math.min(from, sample.at - 1)));
    if (!sample.forced) return { ...sample, weight: Math.max(gapMs, LONGEST_FORCED_GAP_MS / 2) };
    return { ...sample, weight: Math.min(gapMs, LONGEST_FORCED_GAP_MS) };
  });
}

export const weightOf = (samples: readonly Located[]): number =>
  samples.reduce((total, { weight }) => total + weight, 0);

/** The part of `whole` that `some` of its samples stand for, from 0 to 1. */
export const shareOf = (some: readonly Located[], whole: readonly Located[]): number =>
  weightOf(some) / (weightOf(whole) || 1);

/** Groups samples by a key, the group with most weight first. */
export const byWeight = (samples: readonly Located[], keyOf: (sample: Located) => unknown): Located[][] =>
  groupsOf(samples, keyOf)
    .map((group) => ({ group, weight: weightOf(group) }))
    .sort((a, b) => b.weight - a.weight)
    .map(({ group }) => group);

export const heaviestGroup = (samples: readonly Located[], keyOf: (sample: Located) => unknown): Located[] =>
  byWeight(samples, keyOf)[0] ?? [];

export const isApplication = ({ ownership }: FunctionSource): boolean => ownership === 'application';
/** Written by the application's authors or a package's, and so not part of Node or V8. */
export const isWritten = (source: FunctionSource): boolean => isApplication(source) || source.package !== null;
export const hasApplication = ({ sources }: Located): boolean => sources.some(isApplication);
export const applicationIndex = ({ sources }: Located): number => sources.findLastIndex(isApplication);
