import { IO_KINDS } from '../../model/trace.ts';
import type { Clock } from '../loop/clock.ts';
import type { Latencies } from '../loop/io.ts';
import type { Loop } from '../loop/loop.ts';
import { UncertainClock } from '../loop/uncertain-clock.ts';
import type { MaxLatencies, TimeBounds } from './test.ts';

const latencyTables = new WeakMap<MaxLatencies, Latencies>();

export const greatestOf = (maxLatencies: MaxLatencies): number => Math.max(...Object.values(maxLatencies));

/** All the runs of a search share one table. */
export function latenciesUpTo(maxLatencies: MaxLatencies): Latencies {
  if (!latencyTables.has(maxLatencies)) {
    const entries = IO_KINDS.map((kind) => [kind, { minMs: 0, maxMs: maxLatencies[kind] }]);
    latencyTables.set(maxLatencies, Object.fromEntries(entries) as Latencies);
  }
  return latencyTables.get(maxLatencies)!;
}

/** The clock for a test's run under a scheduler. */
export const clockWithin = (loop: Loop, { maxLatencies, maxStallMs }: TimeBounds, showsStalls = true): Clock =>
  new UncertainClock(loop, {
    stallMs: maxStallMs,
    latencyBudgetMs: greatestOf(maxLatencies),
    shows: { latency: true, stalls: showsStalls },
  });
