import type { Origin } from '../model/finding.ts';
import type { Header, Recording, Window } from '../model/recording.ts';
import type { Thread, Windows } from '../viewer/stalls/data.ts';

/** Past this many windows in all, neighbours are merged. A merged window keeps the peak, so no spike is lost. */
const MAX_WINDOWS = 100_000;

const processKey = ({ hostname, pid }: Origin) => `${hostname}/${pid}`;
const threadKey = (origin: Origin) => `${processKey(origin)}/${origin.threadId}`;

function toColumns(windows: Window[], groupSize: number, beganAt: number): Windows {
  const columns: Windows = { startMs: [], durationMs: [], delayMs: [], utilization: [], poolWaitMs: [] };
  for (let first = 0; first < windows.length; first += groupSize) {
    const group = windows.slice(first, first + groupSize);
    const [start, last] = [Date.parse(group[0]!.time), group.at(-1)!];
    const watchedMs = group.reduce((sum, { durationMs }) => sum + durationMs, 0);
    const activeMs = group.reduce((sum, { durationMs, utilization }) => sum + durationMs * utilization, 0);
    const poolWaits = group.flatMap(({ poolWaitMs }) => poolWaitMs ?? []);
    columns.startMs.push(start - beganAt);
    columns.durationMs.push(Math.ceil(Date.parse(last.time) + last.durationMs - start));
    columns.delayMs.push(Math.max(...group.map(({ delay }) => delay.maxMs)));
    columns.utilization.push(Number((activeMs / (watchedMs || 1)).toFixed(3)));
    columns.poolWaitMs.push(poolWaits.length > 0 ? Math.max(...poolWaits) : null);
  }
  return columns;
}

type Seen = { origin: Origin; header: Header | undefined; windows: Window[]; lostMs: number };

/** The timeline's threads: the application's before launchers', and those that lost most time first. */
export function packThreads({ headers, windows, findings }: Recording, beganAt: number) {
  const headerOf = new Map(headers.map((header) => [processKey(header), header]));
  const seen = new Map<string, Seen>();
  function threadOf(origin: Origin): Seen {
    const key = threadKey(origin);
    if (!seen.has(key)) seen.set(key, { origin, header: headerOf.get(processKey(origin)), windows: [], lostMs: 0 });
    return seen.get(key)!;
  }
  for (const window of windows) threadOf(window).windows.push(window);
  for (const finding of findings) threadOf(finding).lostMs += finding.phase === 'main' ? 0 : finding.durationMs;

  const isLauncher = ({ header }: Seen) => Number(header?.launcher ?? false);
  const ordered = [...seen.values()].sort((a, b) => isLauncher(a) - isLauncher(b) || b.lostMs - a.lostMs);
  const severalHosts = new Set(ordered.map(({ origin }) => origin.hostname)).size > 1;
  const groupSize = Math.ceil(windows.length / MAX_WINDOWS);
  const threads = ordered.map(
    ({ origin: { hostname, pid, threadId }, header, windows: own }): Thread => ({
      name: [severalHosts && hostname, header?.title, `pid ${pid}`, threadId > 0 && `worker ${threadId}`]
        .filter(Boolean)
        .join(', '),
      thresholdMs: header?.thresholdMs,
      windows: toColumns(own, groupSize, beganAt),
    }),
  );
  const indexes = new Map(ordered.map(({ origin }, index) => [threadKey(origin), index]));
  return { threads, indexOfThread: (origin: Origin) => indexes.get(threadKey(origin))! };
}
