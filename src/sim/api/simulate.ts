import type { RunPlan } from '../run/run.ts';
import { isTimeout, type Session } from '../run/session.ts';
import { DEFAULT_MAX_CALLBACKS } from '../run/test.ts';
import { randomOrder } from '../search/strategies.ts';
import { maxLatenciesOf, type SimulateOptions } from './options.ts';

/** Enough to change the order of things, and too little to disturb a test that measures time. */
const DEFAULT_MAX_LATENCY_MS = 1;
const USUAL_MAX_LATENCIES = maxLatenciesOf(undefined, DEFAULT_MAX_LATENCY_MS);

function planOf({ seed, maxLatencyMs, maxCallbacks = DEFAULT_MAX_CALLBACKS }: SimulateOptions<unknown>): RunPlan {
  return {
    seed,
    isOnly: true,
    maxLatencies:
      maxLatencyMs === undefined ? USUAL_MAX_LATENCIES : maxLatenciesOf(maxLatencyMs, DEFAULT_MAX_LATENCY_MS),
    maxCallbacks,
    scheduler: seed === undefined ? undefined : randomOrder(seed),
  };
}

export async function simulateIn(session: Session, options: SimulateOptions<unknown>): Promise<unknown> {
  const { failure, value } = await session.run(planOf(options));
  if (!failure) return value;
  const isStuck = failure.kind === 'deadlock' || failure.kind === 'endless';
  if (!isStuck || session.touchedOutside) throw failure.error;
  // A stack for every promise would slow down all tests, so only one that is stuck runs again to find its lines.
  const detailed = await session.run({ ...planOf(options), withSites: true }).catch((error: unknown) => {
    if (!isTimeout(error)) throw error;
  });
  throw detailed?.failure?.kind === failure.kind ? detailed.failure.error : failure.error;
}
