import type { FindingKind } from '../../../model/finding.ts';
import type { Report } from './report.ts';
import { Tally } from './tally.ts';

const KINDS: FindingKind[] = ['block', 'starvation', 'pool', 'gc', 'paused'];
/** Each is also a bound of the monitor's own buckets, so the counts are exact. */
const BOUNDS_MS = [1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, Infinity];

/** Everything that only grows, for all the processes behind the port. */
export class Totals {
  /** Cumulative, as Prometheus wants them. */
  readonly buckets = BOUNDS_MS.map((boundMs) => ({ boundMs, count: 0 }));
  delayCount = 0;
  delaySumMs = 0;
  shed = 0;
  readonly byKind = new Tally('kind');
  readonly byCulprit = new Tally('culprit');
  readonly byRoute = new Tally('route');

  constructor() {
    // A series that starts at 0 lets rate() see the first stall.
    for (const kind of KINDS) this.byKind.add({ kind }, 0, 0, 0);
  }

  add(report: Exclude<Report, { type: 'snapshot' }>, now: number): void {
    if (report.type === 'shed') this.shed += report.count;
    else if (report.type === 'delay') {
      const { count, meanMs, buckets } = report.delay;
      this.delayCount += count;
      this.delaySumMs += count * meanMs;
      for (const [upToMs, inBucket] of buckets) {
        for (const bucket of this.buckets) if (upToMs <= bucket.boundMs) bucket.count += inBucket;
      }
    } else {
      const { labels, count, ms } = report;
      const { kind, scope, culprit, route } = labels;
      this.byKind.add({ kind }, count, ms, now);
      if (culprit) this.byCulprit.add({ kind, scope, culprit }, count, ms, now);
      if (route) this.byRoute.add({ scope, route }, count, ms, now);
    }
  }
}
