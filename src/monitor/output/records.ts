import { hostname } from 'node:os';
import { roundMs } from '../../model/delay.ts';
import type { Finding, Origin } from '../../model/finding.ts';
import { FORMAT_VERSION, type Header, type Lost } from '../../model/recording.ts';
import { scopeOf } from '../../model/scope.ts';
import { isoTime, now } from '../clock.ts';
import type { Diagnosis } from '../diagnose/diagnosis.ts';
import type { ProcessInfo } from '../messages.ts';
import { type SharedState, SLOT } from '../shared-state.ts';

/** Process ids repeat, in containers above all. `Math.random` would advance a seeded host's sequence. */
const PROCESS_TOKEN = `${process.pid}-${Math.round(now() * 1000).toString(36)}`;
let issued = 0;
let host: string | undefined;

export const newFindingId = (): string => `${PROCESS_TOKEN}-${++issued}`;

export function originAt(at: number, threadId: number): Origin {
  host ??= hostname();
  return { time: isoTime(at), hostname: host, pid: process.pid, threadId };
}

export function headerRecord({ title, cwd, launcher }: ProcessInfo, thresholdMs: number, at = now()): Header {
  const format = { type: 'header', format: 'loopscope', version: FORMAT_VERSION } as const;
  return { ...format, ...originAt(at, 0), node: process.versions.node, title, cwd, thresholdMs, launcher };
}

export const lostRecord = (count: number, reason: string, at: number): Lost => ({
  type: 'lost',
  ...originAt(at, 0),
  count,
  reason,
});

type Context = { threadId: number; launcher: boolean; id?: string | undefined; ongoing?: boolean };

export function toFinding({ from, durationMs, ...diagnosis }: Diagnosis, context: Context): Finding {
  const { threadId, launcher, id = newFindingId(), ongoing = false } = context;
  const origin = originAt(from, threadId);
  return {
    type: 'finding',
    id,
    ...origin,
    durationMs: roundMs(durationMs),
    ongoing,
    ...diagnosis,
    launcher,
  };
}

/** Whether a finding is time that the running application lost. */
export const countsAsLost = (finding: Finding): boolean => !finding.ongoing && scopeOf(finding) === 'runtime';

export function countStall(state: SharedState, finding: Finding): void {
  if (!countsAsLost(finding)) return;
  state.slots[SLOT.stalls] = state.get(SLOT.stalls) + 1;
  state.slots[SLOT.stalledMs] = state.get(SLOT.stalledMs) + finding.durationMs;
}
