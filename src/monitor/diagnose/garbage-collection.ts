import type { Heap } from '../../model/finding.ts';
import { byFunction } from './culprit.ts';
import { hasApplication, type Located, shareOf } from './samples.ts';

const DOMINANT_SHARE = 0.6;
/** V8 collects more and more often from about here, and gives up before the heap is quite full. */
const NEAR_LIMIT_SHARE = 0.75;

export const isNearLimit = (heap: Heap | null | undefined): heap is Heap =>
  Boolean(heap && heap.usedBytes >= heap.limitBytes * NEAR_LIMIT_SHARE);

export const gcShare = (samples: readonly Located[]): number =>
  shareOf(
    samples.filter(({ state }) => state === 'gc'),
    samples,
  );

/**
 * The samples of code that can be blamed. A collector's sample has no stack, so when it takes nearly all the time,
 * only code that ran between two collections counts. Samples with no weight make up for how little of that there is.
 */
export function codeSamples(samples: readonly Located[], weightless: readonly Located[]): Located[] {
  const isCode = ({ state }: Located) => state === 'code';
  if (gcShare(samples) < DOMINANT_SHARE) return samples.filter(isCode);
  const collections = samples.filter(({ state }) => state === 'gc');
  const [first, last] = [collections[0] as Located, collections.at(-1) as Located];
  const isBetween = (sample: Located) => isCode(sample) && sample.at > first.at && sample.at < last.at;
  const all = [...samples, ...weightless].map((sample) => ({ ...sample, weight: 1 }));
  const agreeing = (candidates: Located[]) => ((byFunction(candidates)[0]?.length ?? 0) >= 2 ? candidates : undefined);
  return (
    agreeing(samples.filter(isBetween)) ?? agreeing(all.filter(isBetween)) ?? agreeing(samples.filter(isCode)) ?? []
  );
}

/**
 * A full heap is collected in tasks of V8's own, with no code on the stack. Allocation sets off the smaller collections
 * around them, so the code that runs next to those, or else the code that runs at all, is what fills it.
 */
export function allocatingSamples(nearby: readonly Located[]): Located[] {
  const isOwn = (sample: Located) => sample.state === 'code' && hasApplication(sample);
  const timed = nearby.filter(({ forced }) => !forced);
  const beside = timed.filter(
    (sample, at) => isOwn(sample) && [timed[at - 1], timed[at + 1]].some((other) => other?.state === 'gc'),
  );
  return (beside.length >= 2 ? beside : nearby.filter(isOwn)).map((sample) => ({ ...sample, weight: 1 }));
}
