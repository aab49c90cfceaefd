import { formatMs } from '../../../model/format.ts';
import type { StatusSettings } from '../../messages.ts';
import { STATS_WINDOW_MS } from '../../stats.ts';
import type { Snapshot } from './report.ts';

/** What readiness must remember about a group of processes, because they come and go. */
export type History = { primaries: ReadonlySet<number>; hasServed: boolean; hasWorked: boolean };

const hasServer = ({ serving }: Snapshot): boolean => ['listening', 'closing', 'draining'].includes(serving);

/** Once something listens, child processes that never did are helpers, and blocking is their job. */
export function withoutHelpers(processes: readonly Snapshot[]): readonly Snapshot[] {
  if (!processes.some(hasServer)) return processes;
  const primaries = new Set(processes.map(({ primaryPid }) => primaryPid));
  return processes.filter((each) => hasServer(each) || each.primaryPid || primaries.has(each.pid));
}

function whyStuck(processes: readonly Snapshot[], maxBlockedMs: number): string | undefined {
  const hung = processes.find(({ blockedMs }) => blockedMs > maxBlockedMs);
  return hung && `the event loop of process ${hung.pid} has been stuck for ${formatMs(hung.blockedMs)}`;
}

export const whyNotLive = (processes: readonly Snapshot[], { liveMaxBlockedMs }: StatusSettings): string | undefined =>
  whyStuck(withoutHelpers(processes), liveMaxBlockedMs);

/** One stall moves the median only if it fills half of the window, and that is no lasting delay. */
const isOverloaded = ({ delay, uptimeMs }: Snapshot, maxDelayMs: number) =>
  delay.p50Ms > maxDelayMs && delay.maxMs < Math.min(uptimeMs, STATS_WINDOW_MS) / 3;

export function whyNotReady(
  processes: readonly Snapshot[],
  history: History,
  settings: StatusSettings,
): string | undefined {
  const { readyMaxBlockedMs, readyMaxDelayMs } = settings;
  // One worker may drain while the others serve. Any other process speaks for the whole.
  if (processes.some(({ serving, primaryPid }) => serving === 'draining' && !primaryPid)) return 'draining';
  // A cluster's primary serves nothing itself, but hands every connection to a worker.
  const primaries = processes.filter(({ pid }) => history.primaries.has(pid));
  const others = processes.filter((each) => !primaries.includes(each));
  const ready = readyProcesses(others, history);
  if (ready.length === 0) return others.some(hasServer) ? 'draining' : 'not listening yet';

  const free = ready.filter(({ blockedMs }) => blockedMs <= readyMaxBlockedMs);
  const stuck = whyStuck(free.length > 0 ? primaries : ready, readyMaxBlockedMs);
  if (stuck || readyMaxDelayMs === null) return stuck;
  return free.every((each) => isOverloaded(each, readyMaxDelayMs)) ? 'overloaded' : undefined;
}

function readyProcesses(processes: readonly Snapshot[], { hasServed, hasWorked }: History): Snapshot[] {
  const thatAre = (state: Snapshot['serving']) => processes.filter(({ serving }) => serving === state);
  // A launcher has no server either, and must not stand in for the one that it has started.
  if (hasServed) return thatAre('listening');
  return hasWorked || thatAre('starting').length === 0 ? thatAre('working') : [];
}
