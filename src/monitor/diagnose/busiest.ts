import type { Place } from '../../model/finding.ts';
import { blameFor, byFunction, placeOf } from './culprit.ts';
import { isApplication, type Located } from './samples.ts';

const BUSIEST_FUNCTIONS = 5;

/**
 * The busiest line of each of the busiest functions, most time first. Time in a package goes to the application's
 * line that called it.
 */
export function busiestLines(samples: readonly Located[], samplingMs: number): (Place & { ms: number })[] {
  return byFunction(samples.filter(({ state, forced }) => state === 'code' && !forced))
    .slice(0, BUSIEST_FUNCTIONS)
    .flatMap((group) => {
      const steps = blameFor(group)?.steps;
      const step = steps?.findLast(({ source }) => isApplication(source)) ?? steps?.at(-1);
      return step ? { ...placeOf(step), ms: group.length * samplingMs } : [];
    });
}
