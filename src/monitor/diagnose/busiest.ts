import type { Place } from '../../model/finding.ts';
import { blameFor, byFunction, type Located } from './culprit.ts';

const BUSIEST_FUNCTIONS = 5;

/** The busiest line of each of the busiest functions. Time in a package goes to the application's line that called it. */
export function busiestLines(samples: readonly Located[], samplingMs: number): (Place & { ms: number })[] {
  return byFunction(samples.filter(({ state, forced }) => state === 'code' && !forced))
    .slice(0, BUSIEST_FUNCTIONS)
    .flatMap((group) => {
      const blame = blameFor(group);
      return blame ? { ...(blame.caller ?? blame.culprit), ms: blame.samples.length * samplingMs } : [];
    });
}
