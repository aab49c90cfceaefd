import { type Cause, rankCauses } from './causes.ts';
import { formatMs, formatPercent, plural } from './format.ts';
import { type Load, loadOf, type Stalled, windowsForLastStalls } from './load.ts';
import { type Lost, processKey, type Recording, threadKey, type Window } from './recording.ts';
import type { Route } from './routes.ts';
import { type Scope, scopeOf } from './scope.ts';

const WAITING_UTILIZATION = 0.5;
/** A thread is overloaded if it spent this share of its life near full use; a service also idles before and after. */
const OVERLOADED_SHARE = 0.3;
const SHORTEST_RUN_MS = 100;
/** A delay this many times the threshold always has a finding, however its stall was divided up. */
const SURE_STALL_FACTOR = 4;
/** For a log, which has no header to say. */
const USUAL_THRESHOLD_MS = 50;

export type LoadVerdict = 'overloaded' | 'busy' | 'waiting' | 'too-short';

export type Summary = Load & {
  verdict: 'blocked' | LoadVerdict;
  /** The verdict on the time outside stalls, which is there whether or not the loop was blocked. */
  load: LoadVerdict;
  /** The application's causes once it has started, most time lost first. */
  causes: Cause[];
  /** Start-up and launchers. */
  startUp: Cause[];
  expected: Cause[];
  suspensions: Cause[];
  routes: Route[];
  lost: Lost[];
  thresholdMs: number;
  processes: number;
  /** What paths are shown relative to. */
  cwd: string;
};

export function summarize(recording: Recording): Summary {
  const { headers, findings, windows, repeats, routes, lost } = recording;
  const headerOf = new Map(headers.map((header) => [processKey(header), header]));
  const ranked = rankCauses(findings, repeats, (finding) => headerOf.get(processKey(finding))?.cwd);
  const inScope = (scope: Scope) => ranked.filter(({ worst }) => scopeOf(worst) === scope);
  const causes = inScope('runtime');
  const ownWindows = windows.filter((window) => !headerOf.get(processKey(window))?.launcher);
  // A log holds findings and no windows, so there the stalls are not the whole of the time.
  const recorded = causes.flatMap((cause) => cause.findings).filter((finding) => headerOf.has(processKey(finding)));
  const stalled = stalledTimes(recording);
  const load = loadOf([...ownWindows, ...windowsForLastStalls(ownWindows, recorded)], stalled);
  const main = headers.find((header) => !header.launcher) ?? headers[0];
  return {
    verdict: causes.length > 0 ? 'blocked' : verdictOn(load),
    load: verdictOn(load),
    causes,
    startUp: inScope('startup'),
    expected: inScope('expected'),
    suspensions: inScope('suspended'),
    routes,
    lost: [
      ...lost,
      ...unexplainedDelays(ownWindows, stalled, (window) => headerOf.get(processKey(window))?.thresholdMs),
    ],
    ...load,
    thresholdMs: main?.thresholdMs ?? USUAL_THRESHOLD_MS,
    processes: headerOf.size,
    cwd: main?.cwd ?? '',
  };
}

function stalledTimes({ findings, repeats }: Recording): Stalled[] {
  const inPool = new Set(findings.filter(({ kind }) => kind === 'pool').map(({ id }) => id));
  return [
    ...findings
      .filter(({ id }) => !inPool.has(id))
      .map(({ time, hostname, pid, threadId, durationMs }) => ({
        time,
        hostname,
        pid,
        threadId,
        durationMs,
        stalledMs: durationMs,
      })),
    ...repeats
      .filter(({ of }) => !inPool.has(of))
      .map((each) => {
        const durationMs = Math.max(each.spanMs ?? 0, each.totalMs);
        const time = new Date(Math.max(0, Date.parse(each.time) - durationMs)).toISOString();
        return { ...each, time, durationMs, stalledMs: each.totalMs };
      }),
  ];
}

/** A process can end after a stall was timed and before it was explained. Its last window still shows the delay. */
function unexplainedDelays(
  windows: Window[],
  stalled: Stalled[],
  thresholdOf: (window: Window) => number | undefined,
): Lost[] {
  const lastStallEnds = new Map<string, number>();
  for (const stall of stalled) {
    const end = Date.parse(stall.time) + stall.durationMs;
    lastStallEnds.set(threadKey(stall), Math.max(end, lastStallEnds.get(threadKey(stall)) ?? 0));
  }
  return windows
    .filter((window) => window.delay.maxMs >= (thresholdOf(window) ?? Number.POSITIVE_INFINITY) * SURE_STALL_FACTOR)
    .filter((window) => (lastStallEnds.get(threadKey(window)) ?? 0) < Date.parse(window.time))
    .map(({ time, hostname, pid, threadId }) => ({
      type: 'lost',
      time,
      hostname,
      pid,
      threadId,
      count: 1,
      reason: 'a stall was timed, but the process ended before its finding was written',
    }));
}

function verdictOn({ utilization, overloadedMs, watchedMs }: Load): LoadVerdict {
  if (watchedMs < SHORTEST_RUN_MS) return 'too-short';
  if (overloadedMs >= watchedMs * OVERLOADED_SHARE) return 'overloaded';
  return utilization < WAITING_UTILIZATION ? 'waiting' : 'busy';
}

export function stallsSentence(causes: readonly Cause[]): string {
  const total = (of: (cause: Cause) => number) => causes.reduce((sum, cause) => sum + of(cause), 0);
  return `${plural(
    total(({ count }) => count),
    'stall',
  )} from ${plural(causes.length, 'cause')} cost ${formatMs(total(({ totalMs }) => totalMs))}.`;
}

export function verdictSentence({
  verdict,
  load,
  causes,
  utilization,
  overloadedMs,
  watchedMs,
  lost,
}: Summary): string {
  const busy = `${formatPercent(utilization)} of the time`;
  const overloaded = `overloaded for ${formatMs(overloadedMs)} of ${formatMs(watchedMs)}. Make the busiest lines cheaper, or spread the load over more processes.`;
  if (verdict !== 'blocked' && lost.length > 0) return 'No stall is on record, but the record is not whole.';
  switch (verdict) {
    case 'blocked':
      return `${stallsSentence(causes)}${load === 'overloaded' ? ` Apart from that, the loop was ${overloaded}` : ''}`;
    case 'overloaded':
      return `Nothing blocked the loop, but it was ${overloaded}`;
    case 'busy':
      return `Nothing blocked the loop. It was busy ${busy}, with room to spare.`;
    case 'waiting':
      return `Nothing blocked the loop, which was mostly waiting (busy ${busy}). If the program is slow, look at what it waits for: a database, another service or a timer.`;
    case 'too-short':
      return 'Nothing blocked the loop, which ran too briefly to judge.';
  }
}

/** Says what is missing from a recording, a sentence for each reason. */
export function lostSentences(lost: readonly Lost[]): string[] {
  const counts = new Map<string, number>();
  for (const { reason, count } of lost) counts.set(reason, (counts.get(reason) ?? 0) + count);
  return [...counts].map(
    ([reason, count]) => `${count > 0 ? plural(count, 'record') : 'Records'} went missing: ${reason}.`,
  );
}
