import { DelayTally, roundMs } from '../../../model/delay.ts';
import type { Recent } from '../../stats.ts';
import type { Snapshot } from './report.ts';

export type HealthReading = Recent & { blockedMs: number };

export function withoutPrimaries(processes: readonly Snapshot[]): Snapshot[] {
  const primaries = new Set(processes.map(({ primaryPid }) => primaryPid));
  return processes.filter(({ pid }) => !primaries.has(pid));
}

/** The worst stall and wait of any process, and the delay and utilization of them all. */
export function combine(processes: readonly Snapshot[]): HealthReading {
  const tally = new DelayTally();
  for (const { delay } of processes) tally.merge(delay);
  const delay = tally.read();
  const blockedMs = roundMs(Math.max(0, ...processes.map((each) => each.blockedMs)));
  // A primary is idle, and would hide how busy its workers are.
  const working = withoutPrimaries(processes);
  const waits = processes.flatMap(({ poolWaitMs }) => poolWaitMs ?? []);
  return {
    blockedMs,
    delay: { ...delay, maxMs: Math.max(delay.maxMs, blockedMs) },
    utilization: working.reduce((sum, { utilization }) => sum + utilization, 0) / working.length,
    poolWaitMs: waits.length > 0 ? Math.max(...waits) : null,
  };
}

export const describe = ({ blockedMs, delay, utilization, poolWaitMs }: HealthReading) => ({
  status: blockedMs > 0 ? 'blocked' : 'ok',
  meanDelayMs: delay.meanMs,
  maxDelayMs: delay.maxMs,
  p50DelayMs: delay.p50Ms,
  p90DelayMs: delay.p90Ms,
  p99DelayMs: delay.p99Ms,
  blockedMs,
  utilization: Number(utilization.toFixed(3)),
  poolWaitMs,
});
