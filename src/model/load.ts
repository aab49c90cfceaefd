import { DelayTally } from './delay.ts';
import type { Finding, Origin, Place } from './finding.ts';
import { formatPlace, packageOf } from './format.ts';
import { type Delay, threadKey, type Window } from './recording.ts';

const OVERLOADED_UTILIZATION = 0.85;
/** An idle loop can read this high, as libuv forgets the idle time of each wait that a sample interrupts. */
const IDLE_UTILIZATION = 0.05;
const BUSIEST_LINES = 5;
const BEAT_MS = 10;

/** How busy the loop was, stalls or not. */
export type Load = {
  /** Over every thread. */
  delay: Delay;
  /** These three are the busiest thread's. Time in stalls is not overload. */
  utilization: number;
  overloadedMs: number;
  watchedMs: number;
  poolWaitMs: number | null;
  busiest: (Place & { ms: number })[];
  /** Busy time on lines that are not listed, and on none: in Node, in the collector, or too thinly spread to sample. */
  otherLinesMs: number;
  noLineMs: number;
};

const sum = <T>(items: readonly T[], of: (item: T) => number) => items.reduce((total, item) => total + of(item), 0);
const endOf = ({ time, durationMs }: Window | Finding) => Date.parse(time) + durationMs;
const activeMs = (windows: readonly Window[]) => sum(windows, (window) => window.utilization * window.durationMs);
const nearlyFullMs = ({ overloadedMs, utilization, durationMs }: Window) =>
  overloadedMs ?? (utilization >= OVERLOADED_UTILIZATION ? durationMs : 0);

function byThread<T extends Origin>(records: readonly T[]): Map<string, T[]> {
  const threads = new Map<string, T[]>();
  for (const record of records)
    if (!threads.get(threadKey(record))?.push(record)) threads.set(threadKey(record), [record]);
  return threads;
}

/** A signal can end a process before its last window is written, and a hang never closes one. These stand in. */
export function windowsForLastStalls(windows: readonly Window[], stalls: readonly Finding[]): Window[] {
  const ends = new Map<string, number>();
  for (const window of windows) ends.set(threadKey(window), Math.max(ends.get(threadKey(window)) ?? 0, endOf(window)));
  return stalls
    .filter((stall) => stall.kind !== 'pool' && endOf(stall) - stall.durationMs / 2 > (ends.get(threadKey(stall)) ?? 0))
    .map(({ time, hostname, pid, threadId, durationMs, caller, culprit }): Window => {
      const tally = new DelayTally();
      tally.recordGap(durationMs, BEAT_MS);
      const place = caller ?? culprit;
      const figures = { durationMs, delay: tally.read(), utilization: 1, poolWaitMs: null };
      return {
        type: 'window',
        time,
        hostname,
        pid,
        threadId,
        ...figures,
        busiest: place ? [{ ...place, ms: durationMs }] : [],
      };
    });
}

function linesIn(windows: readonly Window[]): Load['busiest'] {
  const lines = new Map<string, Place & { ms: number }>();
  for (const line of windows.flatMap((window) => window.busiest ?? [])) {
    // Samples fall all over a package, so it has one row.
    const key = packageOf(line.file) ?? `${line.file}:${line.line}:${line.column}`;
    const known = lines.get(key);
    lines.set(key, { ...(known ?? line), ms: line.ms + (known?.ms ?? 0) });
  }
  return [...lines.values()].sort((a, b) => b.ms - a.ms);
}

function delayAndPoolWait(windows: readonly Window[]): Pick<Load, 'delay' | 'poolWaitMs'> {
  const tally = new DelayTally();
  let poolWaitMs: number | null = null;
  for (const window of windows) {
    tally.merge(window.delay);
    if (window.poolWaitMs !== null) poolWaitMs = Math.max(poolWaitMs ?? 0, window.poolWaitMs);
  }
  return { delay: tally.read(), poolWaitMs };
}

/** One window that covers several of one thread, in time order. */
export function mergeWindows(windows: readonly Window[]): Window {
  const durationMs = sum(windows, (window) => window.durationMs);
  return {
    ...(windows[0] as Window),
    durationMs,
    ...delayAndPoolWait(windows),
    utilization: activeMs(windows) / (durationMs || 1),
    overloadedMs: sum(windows, nearlyFullMs),
    busiest: linesIn(windows).slice(0, BUSIEST_LINES * 2),
  };
}

/** A stretch of time in which one thread was stalled for `stalledMs`. */
export type Stalled = Origin & { durationMs: number; stalledMs: number };

/** The time of a thread's nearly full windows that its stalls do not explain. */
function overloadedMsIn(windows: readonly Window[], stalls: readonly Stalled[]): number {
  const spans = stalls.map((stall) => ({ ...stall, from: Date.parse(stall.time) })).sort((a, b) => a.from - b.from);
  let first = 0;
  return sum(windows, (window) => {
    const [from, to] = [Date.parse(window.time), endOf(window)];
    while (first < spans.length && (spans[first]?.from ?? 0) + (spans[first]?.durationMs ?? 0) < from) first++;
    let stalledMs = 0;
    for (let index = first, span = spans[index]; span && span.from < to; span = spans[++index]) {
      const overlapMs = Math.max(0, Math.min(to, span.from + span.durationMs) - Math.max(from, span.from));
      stalledMs += (span.stalledMs * overlapMs) / (span.durationMs || 1);
    }
    return Math.max(0, nearlyFullMs(window) - stalledMs);
  });
}

export function loadOf(windows: readonly Window[], stalls: readonly Stalled[]): Load {
  const [busiest] = [...byThread(windows)]
    .map(([key, own]) => ({ key, own, ms: activeMs(own) }))
    .sort((a, b) => b.ms - a.ms);
  const watchedMs = sum(busiest?.own ?? [], (window) => window.durationMs);
  const lines = linesIn(windows);
  const working = windows.filter((window) => window.busiest || window.utilization > IDLE_UTILIZATION);
  return {
    ...delayAndPoolWait(windows),
    utilization: busiest && watchedMs ? busiest.ms / watchedMs : 0,
    overloadedMs: busiest
      ? overloadedMsIn(
          busiest.own,
          stalls.filter((stall) => threadKey(stall) === busiest.key),
        )
      : 0,
    watchedMs,
    busiest: lines.slice(0, BUSIEST_LINES),
    otherLinesMs: sum(lines.slice(BUSIEST_LINES), ({ ms }) => ms),
    noLineMs: Math.max(0, activeMs(working) - sum(lines, ({ ms }) => ms)),
  };
}

export function busyLineText(line: Place, cwd: string): [name: string, where: string] {
  const name = packageOf(line.file);
  return name ? [name, 'with no line of yours on the stack'] : [line.function, `at ${formatPlace(line, cwd)}`];
}

/** The rows that follow the busiest lines, where they hold enough of the time to matter. */
export function unlistedRows({ busiest, otherLinesMs, noLineMs }: Pick<Load, 'busiest' | 'otherLinesMs' | 'noLineMs'>) {
  const totalMs = sum(busiest, ({ ms }) => ms) + otherLinesMs + noLineMs;
  const rows = [
    { ms: otherLinesMs, name: 'other lines' },
    { ms: noLineMs, name: 'no line: Node itself, garbage collection, or work too light to sample' },
  ];
  return rows.filter(({ ms }) => ms > totalMs / 20);
}
