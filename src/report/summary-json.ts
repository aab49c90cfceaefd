import type { Comparison } from '../model/baseline.ts';
import { type Cause, causePackage, causePlace } from '../model/causes.ts';
import { roundMs } from '../model/delay.ts';
import { causeHeadline } from '../model/describe.ts';
import { type Summary, verdictSentence } from '../model/summary.ts';

/** What `report --json` prints. Its fields are documented in docs/finding-stalls.md. */
export function summaryJson(summary: Summary, comparisons: Comparison[] | undefined, failed: boolean) {
  const comparisonOf = new Map(comparisons?.map((comparison) => [comparison.cause, comparison]));
  const plain = (cause: Cause) => {
    const { kind, activity, caller, culprit, native, call = null, advice, rule = null } = cause.worst;
    const { change, reason } = comparisonOf.get(cause) ?? {};
    return {
      headline: causeHeadline(cause, summary.cwd),
      kind,
      activity,
      at: causePlace(cause.worst),
      caller,
      culprit,
      native,
      call,
      package: causePackage(cause.worst),
      route: cause.routes.find(({ route }) => route !== null)?.route ?? null,
      count: cause.count,
      totalMs: roundMs(cause.totalMs),
      ownMs: roundMs(cause.ownMs),
      maxMs: cause.maxMs,
      parts: cause.parts,
      routes: cause.routes.map(({ route, count, totalMs }) => ({ route, count, totalMs: roundMs(totalMs) })),
      rule,
      advice,
      change,
      reason,
    };
  };
  const { verdict, load, delay, utilization, poolWaitMs, busiest, processes, cwd } = summary;
  return {
    verdict,
    load,
    message: verdictSentence(summary),
    failed,
    causes: summary.causes.map(plain),
    routes: summary.routes,
    startUp: summary.startUp.map(plain),
    expected: summary.expected.map(plain),
    suspended: summary.suspensions.map(plain),
    fixed: comparisons?.flatMap(({ change, cause }) => (change === 'fixed' ? plain(cause) : [])),
    delay,
    utilization,
    poolWaitMs,
    busiest,
    processes,
    cwd,
    noLineMs: roundMs(summary.noLineMs),
    watchedMs: roundMs(summary.watchedMs),
    overloadedMs: roundMs(summary.overloadedMs),
    lost: summary.lost.map(({ count, reason }) => ({ count, reason })),
  };
}
