import type { FindingKind } from '../../../model/finding.ts';
import type { Scope } from '../../../model/scope.ts';
import type { RouteTimes } from '../../account/messages.ts';
import { BACKGROUND, REQUEST_STATES } from '../../route-metrics.ts';
import { cutLabel } from './labels.ts';
import type { ProcessReport } from './report.ts';
import { LabelledTally } from './tally.ts';

const KINDS: FindingKind[] = ['block', 'starvation', 'pool', 'gc'];
const UNCOUNTED_SCOPES: Scope[] = ['startup', 'expected', 'suspended'];
/** Each is also a bound of the monitor's own buckets, so the counts are exact. */
const BOUNDS_MS = [1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, Infinity];

/** Everything that only grows, for all the processes behind the port. */
export class Totals {
  /** Cumulative, as Prometheus wants them. */
  readonly buckets = BOUNDS_MS.map((boundMs) => ({ boundMs, count: 0 }));
  delayCount = 0;
  delaySumMs = 0;
  shed = 0;
  readonly startedAtMs = Date.now();
  /** The stalls that `stats()` counts, and the others. */
  readonly byKind = new LabelledTally();
  readonly uncounted = new LabelledTally();
  readonly byCulprit = new LabelledTally('culprit');
  readonly byRoute = new LabelledTally('route');
  /** Each of these has a row for each route, with the route's count of requests. */
  readonly requestTimes = REQUEST_STATES.map((state) => ({ state, tally: new LabelledTally('route') }));
  readonly queuedBehind = new LabelledTally('route', 'behind');

  constructor() {
    // A series that starts at 0 lets rate() see the first stall.
    for (const kind of KINDS) this.byKind.add({ kind }, 0, 0, 0);
    for (const scope of UNCOUNTED_SCOPES) this.uncounted.add({ scope }, 0, 0, 0);
  }

  add(report: Exclude<ProcessReport, { type: 'snapshot' }>, now: number): void {
    if (report.type === 'shed') this.shed += report.count;
    else if (report.type === 'route') this.#addRequests(report.times, now);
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
      if (scope === 'runtime') this.byKind.add({ kind }, count, ms, now);
      else this.uncounted.add({ scope }, count, ms, now);
      if (culprit) this.byCulprit.add({ kind, scope, culprit }, count, ms, now);
      if (route) this.byRoute.add({ scope, route }, count, ms, now);
    }
  }

  #addRequests(times: RouteTimes, now: number): void {
    const route = cutLabel(times.route);
    for (const { state, tally } of this.requestTimes)
      tally.add({ route, state }, times.count, times[`${state}Ms`], now);
    for (const [by, ms] of times.behind)
      this.queuedBehind.add({ route, behind: cutLabel(by ?? BACKGROUND) }, 0, ms, now);
  }
}
