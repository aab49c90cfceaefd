import { byFunction, type Located } from './culprit.ts';

/** Code that merely allocates stays under this; it takes objects that survive to pass it. */
const GC_SHARE = 0.25;
const DOMINANT_SHARE = 0.6;

export const gcShare = (samples: readonly Located[]): number =>
  samples.filter(({ state }) => state === 'gc').length / Math.max(1, samples.length);

export const isMostlyCollecting = (samples: readonly Located[]): boolean =>
  gcShare(samples) >= GC_SHARE && samples.filter(({ state }) => state === 'gc').length >= 2;

/**
 * The samples of code that can be blamed. A collector's sample has no stack, so when it takes nearly all the time,
 * only code that ran between two collections counts. Forced samples make up for how little of that there is.
 */
export function codeSamples(samples: readonly Located[], forced: readonly Located[]): Located[] {
  const isCode = ({ state }: Located) => state === 'code';
  if (gcShare(samples) < DOMINANT_SHARE) return samples.filter(isCode);
  const collections = samples.filter(({ state }) => state === 'gc');
  const isBetween = (sample: Located) =>
    isCode(sample) && sample.at > (collections[0] as Located).at && sample.at < (collections.at(-1) as Located).at;
  const agreeing = (candidates: Located[]) => ((byFunction(candidates)[0]?.length ?? 0) >= 2 ? candidates : undefined);
  return (
    agreeing(samples.filter(isBetween)) ??
    agreeing([...samples, ...forced].filter(isBetween)) ??
    agreeing(samples.filter(isCode)) ??
    []
  );
}
