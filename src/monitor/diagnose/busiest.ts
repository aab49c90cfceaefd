import type { Place } from '../../model/finding.ts';
import { blameFor, byFunction, placeOf } from './culprit.ts';
import { isApplication, type Located } from './samples.ts';

const BUSIEST_FUNCTIONS = 5;

/**
 * The busiest line of each of the busiest functions, most time first. Time in a package goes to the application's
 * line that called it.
 */
export function busiestLines(samples: readonly Located[], samplingMs: number): (Place & { ms: number })[] {
  // The period can have changed since these samples were taken.
  const timed = samples.filter(({ forced }) => !forced);
  const meanGapMs = ((timed.at(-1)?.at ?? 0) - (timed[0]?.at ?? 0)) / (timed.length - 1);
  const periodMs = meanGapMs < samplingMs / 2 && meanGapMs > 0 ? meanGapMs : samplingMs;
  return byFunction(timed.filter(({ state }) => state === 'code'))
    .slice(0, BUSIEST_FUNCTIONS)
    .flatMap((group) => {
      const steps = blameFor(group)?.steps;
      const step = steps?.findLast(({ source }) => isApplication(source)) ?? steps?.at(-1);
      return step ? { ...placeOf(step), ms: Math.round(group.length * periodMs) } : [];
    });
}
