import type { Place } from '../../model/finding.ts';
import { blameFor, byFunction, placeOf } from './culprit.ts';
import { isApplication, type Located, weightOf } from './samples.ts';

const BUSIEST_FUNCTIONS = 5;
const MAX_PERIODS = 5;

/**
 * The busiest line of each of the busiest functions, most time first. Time in a package goes to the application's
 * line that called it.
 */
export function busiestLines(samples: readonly Located[], samplingMs: number): (Place & { ms: number })[] {
  // The period can have changed since the samples were taken, and on a crowded machine they come late.
  const timed = samples
    .filter(({ forced }) => !forced)
    .map((sample, index, all) => {
      const gapMs = Math.abs(sample.at - ((all[index - 1] ?? all[1])?.at ?? sample.at - samplingMs));
      return { ...sample, weight: Math.min(gapMs, samplingMs * MAX_PERIODS) };
    });
  return byFunction(timed.filter(({ state }) => state === 'code'))
    .slice(0, BUSIEST_FUNCTIONS)
    .flatMap((group) => {
      const steps = blameFor(group)?.steps;
      const step = steps?.findLast(({ source }) => isApplication(source)) ?? steps?.at(-1);
      return step ? { ...placeOf(step), ms: Math.round(weightOf(group)) } : [];
    });
}
