import type { Band, CallingPlace, RecordedPart } from '../../model/routes.ts';
import type { Table } from '../../model/table.ts';
import type { LineShares, Lines } from './lines.ts';
import type { Described } from './requests-in-batch.ts';

const MAX_PARTS = 24;
const MAX_LINES = 4;
/** A part with less than this share of its band's time is left out of the record. */
const SMALLEST_SHARE = 0.004;

/** A shorter wait for a thread may only be a wait for a core. */
const FULL_POOL_MS = 10;

type Sum = Pick<RecordedPart, 'kind' | 'behind' | 'on' | 'peer' | 'untraced'> &
  Record<'ms' | 'requests' | 'times' | 'estimatedMs' | 'contendedMs', number> & {
    at: CallingPlace | null;
    lines: LineShares;
    countedFor: Described | null;
    longestMs: number;
  };

export const rounded = (value: number): number => Number(value.toPrecision(4));

/** Adds up the requests of one route and band. `poolWaitMs` is the longest that a job lately waited for a thread. */
export function sumBand(
  band: number,
  requests: Described[],
  lines: Lines,
  places: Table<CallingPlace>,
  poolWaitMs: number,
): Band {
  const sums = new Map<string, Sum>();
  for (const request of requests) {
    const { weight } = request;
    for (const { kind, from, to, behind, whole, estimated, wait } of request.pieces) {
      const at = wait ? lines.ofOrigin(wait.origin) : null;
      const isUntraced = wait !== null && !request.path.isTraced;
      const key = `${kind} ${behind} ${wait?.on} ${at?.file}:${at?.line} ${at ? '' : wait?.peer} ${isUntraced}`;
      let sum = sums.get(key);
      if (!sum) {
        const zeros = { ms: 0, requests: 0, times: 0, estimatedMs: 0, contendedMs: 0, longestMs: 0 };
        sum = {
          kind,
          ...(behind && { behind }),
          ...(wait?.on && { on: wait.on }),
          ...(isUntraced && { untraced: true }),
          ...zeros,
          at,
          lines: new Map(),
          countedFor: null,
        };
        sums.set(key, sum);
      }
      const ms = to - from;
      sum.ms += ms * weight;
      if (estimated) sum.estimatedMs += ms * weight;
      if (whole) lines.addShares(sum.lines, whole, ms * weight);
      if (!wait) continue;
      // One line can make several calls.
      if (ms > sum.longestMs) Object.assign(sum, { longestMs: ms, at }, wait.peer && { peer: wait.peer });
      if (wait.isNewCall || sum.countedFor !== request) sum.times += weight;
      if (sum.countedFor !== request) sum.requests += weight;
      sum.countedFor = request;
      sum.contendedMs +=
        Math.min(ms, wait.on === 'pool' && poolWaitMs >= FULL_POOL_MS ? poolWaitMs : wait.contendedMs) * weight;
    }
  }
  const totalMs = [...sums.values()].reduce((total, { ms }) => total + ms, 0);
  const kept = [...sums.values()].filter(({ ms }) => ms >= totalMs * SMALLEST_SHARE).sort((a, b) => b.ms - a.ms);
  return {
    band,
    count: rounded(requests.reduce((count, { weight }) => count + weight, 0)),
    parts: kept.slice(0, MAX_PARTS).map((sum) => recorded(sum, places)),
  };
}

function recorded(sum: Sum, places: Table<CallingPlace>): RecordedPart {
  const { ms, requests, times, estimatedMs, contendedMs, at, lines, countedFor: _, longestMs: __, ...names } = sum;
  const busiest = [...lines].sort(([, a], [, b]) => b - a).slice(0, MAX_LINES);
  return {
    ...names,
    ms: rounded(ms),
    ...(at && { at: places.indexOf(at) }),
    ...(requests > 0 && { requests: rounded(requests), times: rounded(times) }),
    ...(estimatedMs > 0 && { estimatedMs: rounded(estimatedMs) }),
    ...(contendedMs > 0 && { contendedMs: rounded(contendedMs) }),
    ...(busiest.length > 0 && {
      lines: busiest.map(([line, lineMs]) => [line ? places.indexOf(line) : -1, rounded(lineMs)]),
    }),
  };
}
