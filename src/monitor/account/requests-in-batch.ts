import { addTo, bandOf, bucketOf } from '../../model/routes.ts';
import type { Batch, RequestPath, RouteTimes } from './messages.ts';
import { type Piece, piecesOf } from './pieces.ts';
import type { Timeline } from './timeline.ts';

/** A request whose path was kept, which stands for `weight` requests of its route and band. */
export type Described = { path: RequestPath; band: number; weight: number; pieces: Piece[] };
export type RouteInBatch = { route: string; latencies: Map<number, number>; streams: number; described: Described[] };

const bandOfPath = ({ arrivedAt, endedAt }: RequestPath) => bandOf(bucketOf(endedAt - arrivedAt));

/** Reads a batch against the timeline, before newer callbacks overwrite it. */
export function routesInBatch(batch: Batch, timeline: Timeline, nameOf: (id: number) => string | null): RouteInBatch[] {
  return [...batch.counts].map(([id, counts]) => {
    const latencies = new Map([...counts.latencies].map(([bucket, count]) => [bucket, count * batch.weight]));
    const inBand = new Map<number, number>();
    for (const [bucket, count] of latencies) addTo(inBand, bandOf(bucket), count);
    const paths = batch.paths.filter(({ route }) => route === id);
    const described = [...inBand].flatMap(([band, count]) => {
      const alike = paths.filter((path) => bandOfPath(path) === band);
      const kept = alike.some(({ isTraced }) => isTraced) ? alike.filter(({ isTraced }) => isTraced) : alike;
      return kept.map((path) => ({
        path,
        band,
        weight: count / kept.length,
        pieces: piecesOf(path, timeline, nameOf),
      }));
    });
    return { route: nameOf(id) ?? '', latencies, streams: counts.streams * batch.weight, described };
  });
}

export function timesOf({ route, described }: RouteInBatch): RouteTimes {
  const times = { route, count: 0, runningMs: 0, queuedMs: 0, waitingMs: 0, clientMs: 0 };
  const behind = new Map<string | null, number>();
  for (const { weight, pieces } of described) {
    times.count += weight;
    for (const piece of pieces) {
      const ms = (piece.to - piece.from) * weight;
      times[piece.wait?.on === 'client' ? 'clientMs' : (`${piece.kind}Ms` as const)] += ms;
      if (piece.kind === 'queued') addTo(behind, piece.behind, ms);
    }
  }
  return { ...times, behind: [...behind] };
}
