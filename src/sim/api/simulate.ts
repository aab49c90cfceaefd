import { DEFAULT_STALL_MS } from '../loop/clock.ts';
import type { RunPlan } from '../run/run-plan.ts';
import type { Session } from '../run/session.ts';
import { siteBudgetOf } from '../run/site-budget.ts';
import { DEFAULT_MAX_CALLBACKS } from '../run/test.ts';
import { clockWithin } from '../run/time-model.ts';
import { randomOrder } from '../search/strategies.ts';
import { maxLatenciesOf, type SimulateOptions } from './options.ts';

/** Enough to change the order of things, and too little to disturb a test that measures time. */
const DEFAULT_MAX_LATENCY_MS = 1;
const USUAL_MAX_LATENCIES = maxLatenciesOf(undefined, DEFAULT_MAX_LATENCY_MS);

export async function simulateIn(session: Session, options: SimulateOptions<unknown>): Promise<unknown> {
  const { seed, maxLatencyMs, maxStallMs, maxCallbacks = DEFAULT_MAX_CALLBACKS, stacks } = options;
  const plan: RunPlan = {
    seed,
    isOnly: true,
    maxLatencies:
      maxLatencyMs === undefined ? USUAL_MAX_LATENCIES : maxLatenciesOf(maxLatencyMs, DEFAULT_MAX_LATENCY_MS),
    maxStallMs: maxStallMs ?? DEFAULT_STALL_MS,
    maxCallbacks,
    scheduler: seed === undefined ? undefined : randomOrder(seed),
    // Unless a stall is asked for, a timer that nothing competes with is on time, so a test can measure it exactly.
    createClock: (loop) => clockWithin(loop, plan, maxStallMs !== undefined),
    withSites: stacks,
    siteBudget: stacks ? undefined : siteBudgetOf(session.testName),
  };
  const { failure, value } = await session.run(plan);
  if (failure) throw failure.error;
  return value;
}
