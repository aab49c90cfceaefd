import type { Origin } from '../model/finding.ts';
import { type Header, processKey, type Recording, threadKey, type Window } from '../model/recording.ts';
import { scopeOf } from '../model/scope.ts';
import type { ThreadSeries, WindowColumns } from '../viewer/stalls/data.ts';

const toColumns = (windows: Window[], beganAt: number): WindowColumns => ({
  startMs: windows.map(({ time }) => Date.parse(time) - beganAt),
  durationMs: windows.map(({ durationMs }) => Math.ceil(durationMs)),
  delayMs: windows.map(({ delay }) => delay.maxMs),
  utilization: windows.map(({ utilization }) => Number(utilization.toFixed(3))),
  poolWaitMs: windows.map(({ poolWaitMs }) => poolWaitMs),
});

type Seen = { origin: Origin; header: Header | undefined; windows: Window[]; lostMs: number };

/** The timeline's threads: the application's before launchers', and those that lost most time first. */
export function packThreads({ headers, windows, findings, repeats }: Recording, beganAt: number) {
  const headerOf = new Map(headers.map((header) => [processKey(header), header]));
  const seen = new Map<string, Seen>();
  function threadOf(origin: Origin): Seen {
    const key = threadKey(origin);
    if (!seen.has(key)) seen.set(key, { origin, header: headerOf.get(processKey(origin)), windows: [], lostMs: 0 });
    return seen.get(key)!;
  }
  for (const window of windows) threadOf(window).windows.push(window);
  for (const finding of findings) threadOf(finding).lostMs += scopeOf(finding) === 'runtime' ? finding.durationMs : 0;
  for (const each of repeats) threadOf(each).lostMs += each.totalMs;

  const isLauncher = ({ header }: Seen) => Number(header?.launcher ?? false);
  const ordered = [...seen.values()].sort((a, b) => isLauncher(a) - isLauncher(b) || b.lostMs - a.lostMs);
  const severalHosts = new Set(ordered.map(({ origin }) => origin.hostname)).size > 1;
  const threads = ordered.map(
    ({ origin: { hostname, pid, threadId }, header, windows: own }): ThreadSeries => ({
      name: [severalHosts && hostname, header?.title, `pid ${pid}`, threadId > 0 && `worker ${threadId}`]
        .filter(Boolean)
        .join(', '),
      thresholdMs: header?.thresholdMs,
      windows: toColumns(own, beganAt),
    }),
  );
  const indexes = new Map(ordered.map(({ origin }, index) => [threadKey(origin), index]));
  return { threads, indexOfThread: (origin: Origin) => indexes.get(threadKey(origin))! };
}
