import { formatMs, formatPercent } from '../../../model/format.ts';
import { SERVING, type SharedState, SLOT } from '../../shared-state.ts';
import { readRecent } from '../../stats.ts';
import type { Snapshot } from './report.ts';

export function takeSnapshot(state: SharedState, primaryPid: number | null, windowMs?: number): Snapshot {
  const serving = SERVING[state.get(SLOT.serving)] ?? 'starting';
  return { ...readRecent(state, windowMs), pid: process.pid, uptimeMs: process.uptime() * 1000, primaryPid, serving };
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
