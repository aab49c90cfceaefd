import { DelayTally } from '../../../model/delay.ts';
import { formatMs, formatPercent } from '../../../model/format.ts';
import { now } from '../../clock.ts';
import { SERVING, type SharedState, SLOT } from '../../shared-state.ts';
import { readRecent } from '../../stats.ts';
import type { Snapshot } from './report.ts';

/** How long the stall in progress has lasted, or 0. */
export function blockedMs(state: SharedState): number {
  const lateMs = state.lateMs(now());
  return lateMs >= state.get(SLOT.thresholdMs) ? lateMs : 0;
}

export function takeSnapshot(state: SharedState, primaryPid: number | null, windowMs?: number): Snapshot {
  const blocked = blockedMs(state);
  const recent = readRecent(state, windowMs);
  const serving = SERVING[state.get(SLOT.serving)] ?? 'starting';
  const snapshot = { ...recent, pid: process.pid, primaryPid, blockedMs: blocked, serving };
  if (blocked === 0 || !state.get(SLOT.startingUp)) return snapshot;
  // Start-up is left out of the delay figures once it is over. While it lasts, nobody knows that it will end.
  const tally = new DelayTally();
  tally.merge(recent.delay);
  tally.record(blocked);
  return { ...snapshot, delay: tally.read(), utilization: 1 };
}

export function summaryLine({ pid, delay, utilization, poolWaitMs, blockedMs }: Snapshot): string {
  const parts = [
    `delay mean ${formatMs(delay.meanMs)}, p99 ${formatMs(delay.p99Ms)}, max ${formatMs(delay.maxMs)}`,
    `utilization ${formatPercent(utilization)}`,
    ...(poolWaitMs === null ? [] : [`pool wait ${formatMs(poolWaitMs)}`]),
    ...(blockedMs > 0 ? [`blocked for ${formatMs(blockedMs)}`] : []),
  ];
  return `pid ${pid}: ${parts.join('; ')}`;
}
