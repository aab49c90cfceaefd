import type { Delay } from '../../../model/recording.ts';
import type { RouteTimes } from '../../account/messages.ts';
import type { SERVING } from '../../shared-state.ts';
import type { Recent } from '../../stats.ts';
import type { StallLabels } from './labels.ts';

export type Snapshot = Recent & {
  pid: number;
  uptimeMs: number;
  /** The primary's pid, in a cluster worker. */
  primaryPid: number | null;
  /** How long the stall in progress has lasted; 0 if there is none. */
  blockedMs: number;
  serving: (typeof SERVING)[number];
};

/** What a process tells the one that holds the port. All but snapshots add to totals, which so outlive a worker. */
export type ProcessReport =
  | { type: 'snapshot'; snapshot: Snapshot }
  | { type: 'delay'; delay: Delay }
  | { type: 'stall'; labels: StallLabels; count: number; ms: number }
  | { type: 'route'; times: RouteTimes }
  | { type: 'shed'; count: number };
