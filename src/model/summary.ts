import { type Cause, isApart, rankCauses } from './causes.ts';
import { DelayTally } from './delay.ts';
import type { Origin, Place } from './finding.ts';
import { formatMs, formatPercent, plural } from './format.ts';
import type { Delay, Recording, Window } from './recording.ts';

const OVERLOADED_UTILIZATION = 0.85;
const WAITING_UTILIZATION = 0.5;
/** A thread is overloaded if it spent this share of its life near full use; a service also idles before and after. */
const OVERLOADED_SHARE = 0.3;
const BUSIEST_LINES = 5;

export type Verdict = 'blocked' | 'overloaded' | 'busy' | 'waiting' | 'too-short';

export type Summary = {
  verdict: Verdict;
  /** The application's causes once it has started, most time lost first. */
  causes: Cause[];
  /** Start-up and launchers. */
  apart: Cause[];
  expected: Cause[];
  suspensions: Cause[];
  /** Over every application thread. */
  delay: Delay;
  /** Of the busiest thread. */
  utilization: number;
  overloadedMs: number;
  watchedMs: number;
  poolWaitMs: number | null;
  busiest: (Place & { ms: number })[];
  processes: number;
  /** What paths are shown relative to. */
  cwd: string;
};

const processKey = ({ hostname, pid }: Origin) => `${hostname}/${pid}`;
const sum = <T>(items: T[], of: (item: T) => number) => items.reduce((total, item) => total + of(item), 0);

export function summarize({ headers, findings, windows, repeats }: Recording): Summary {
  const launchers = new Set(headers.filter((header) => header.launcher).map(processKey));
  const ownWindows = windows.filter((window) => !launchers.has(processKey(window)));
  const groups = { causes: [] as Cause[], apart: [] as Cause[], expected: [] as Cause[], suspensions: [] as Cause[] };
  for (const cause of rankCauses(findings, repeats)) groups[groupOf(cause)].push(cause);

  const tally = new DelayTally();
  let poolWaitMs: number | null = null;
  for (const window of ownWindows) {
    tally.merge(window.delay);
    if (window.poolWaitMs !== null) poolWaitMs = Math.max(poolWaitMs ?? 0, window.poolWaitMs);
  }
  // A signal can end a process before its last window is written, and a hang never closes one.
  const lastWindowEnd = ownWindows.reduce(
    (end, { time, durationMs }) => Math.max(end, Date.parse(time) + durationMs),
    0,
  );
  for (const { kind, time, durationMs } of groups.causes.flatMap((cause) => cause.findings)) {
    if (headers.length > 0 && kind !== 'pool' && Date.parse(time) + durationMs / 2 > lastWindowEnd)
      tally.record(durationMs);
  }
  const load = loadOfBusiestThread(ownWindows);
  return {
    verdict: groups.causes.length > 0 ? 'blocked' : verdictOn(load),
    ...groups,
    delay: tally.read(),
    ...load,
    poolWaitMs,
    busiest: busiestLines(ownWindows),
    processes: new Set(headers.map(processKey)).size,
    cwd: (headers.find((header) => !header.launcher) ?? headers[0])?.cwd ?? '',
  };
}

function groupOf({ worst }: Cause) {
  if (worst.kind === 'paused' && !worst.launcher) return 'suspensions';
  if (worst.expected) return 'expected';
  return isApart(worst) ? 'apart' : 'causes';
}

type Load = Pick<Summary, 'utilization' | 'overloadedMs' | 'watchedMs'>;

function loadOfBusiestThread(windows: Window[]): Load {
  const threads = new Map<string, Window[]>();
  for (const window of windows) {
    const key = `${processKey(window)}/${window.threadId}`;
    const own = threads.get(key) ?? [];
    threads.set(key, own);
    own.push(window);
  }
  const activeMs = (own: Window[]) => sum(own, (window) => window.utilization * window.durationMs);
  const [busiest = []] = [...threads.values()].sort((a, b) => activeMs(b) - activeMs(a));
  const watchedMs = sum(busiest, (window) => window.durationMs);
  return {
    utilization: watchedMs ? activeMs(busiest) / watchedMs : 0,
    overloadedMs: sum(busiest, (window) => (window.utilization >= OVERLOADED_UTILIZATION ? window.durationMs : 0)),
    watchedMs,
  };
}

function verdictOn({ utilization, overloadedMs, watchedMs }: Load): Verdict {
  if (watchedMs < 100) return 'too-short';
  if (overloadedMs >= watchedMs * OVERLOADED_SHARE) return 'overloaded';
  return utilization < WAITING_UTILIZATION ? 'waiting' : 'busy';
}

function busiestLines(windows: Window[]): Summary['busiest'] {
  const lines = new Map<string, Place & { ms: number }>();
  for (const line of windows.flatMap((window) => window.busiest ?? [])) {
    const key = `${line.file}:${line.line}`;
    lines.set(key, { ...line, ms: line.ms + (lines.get(key)?.ms ?? 0) });
  }
  return [...lines.values()].sort((a, b) => b.ms - a.ms).slice(0, BUSIEST_LINES);
}

export function verdictSentence({ verdict, causes, utilization, overloadedMs, watchedMs }: Summary): string {
  const busy = `${formatPercent(utilization)} of the time`;
  switch (verdict) {
    case 'blocked': {
      const stalls = plural(
        sum(causes, (cause) => cause.count),
        'stall',
      );
      return `${stalls} from ${plural(causes.length, 'cause')} cost ${formatMs(sum(causes, (cause) => cause.totalMs))}.`;
    }
    case 'overloaded':
      return `Nothing blocked the loop, but it was overloaded for ${formatMs(overloadedMs)} of ${formatMs(watchedMs)}. Make the busiest lines cheaper, or spread the load over more processes.`;
    case 'busy':
      return `Nothing blocked the loop. It was busy ${busy}, with room to spare.`;
    case 'waiting':
      return `Nothing blocked the loop, which was mostly waiting (busy ${busy}). If the program is slow, look at what it waits for: a database, another service or a timer.`;
    case 'too-short':
      return 'Nothing blocked the loop, which ran too briefly to judge.';
  }
}
