import type { Clock } from '../loop/clock.ts';
import type { Loop } from '../loop/loop.ts';
import type { LoopObserver } from '../loop/observer.ts';
import type { Scheduler } from '../loop/scheduler.ts';
import type { SiteBudget } from './site-budget.ts';
import type { TimeBounds } from './test.ts';

export interface RunPlan extends TimeBounds {
  readonly seed: number | undefined;
  readonly maxCallbacks: number;
  readonly scheduler?: Scheduler;
  /** In place of the usual clock for a run under a scheduler. */
  readonly createClock?: (loop: Loop) => Clock;
  /** Makes the observer, which sees the run up to its verdict. */
  readonly watch?: (loop: Loop) => LoopObserver;
  /** Capture the line behind every operation and promise, which is slow. */
  readonly withSites?: boolean;
  /** Capture the lines of promises, handles and intervals alone, until this runs out. */
  readonly siteBudget?: SiteBudget;
  /** No other run comes before or after, so what the test runner records of it is left as it is. */
  readonly isOnly?: boolean;
}
