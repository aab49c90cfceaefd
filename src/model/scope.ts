import type { Finding } from './finding.ts';

/** Whom a stall cost something. Only `runtime` stalls delayed the running application against its will. */
export type Scope = 'runtime' | 'startup' | 'expected' | 'suspended';

/** The one answer to "does this stall count?", for summaries, gates, `stats()` and metrics alike. */
export function scopeOf(finding: Pick<Finding, 'kind' | 'phase' | 'startUp' | 'launcher' | 'expected'>): Scope {
  if (finding.kind === 'paused' && !finding.launcher) return 'suspended';
  if (finding.expected) return 'expected';
  return finding.launcher || finding.startUp || finding.phase === 'main' ? 'startup' : 'runtime';
}
