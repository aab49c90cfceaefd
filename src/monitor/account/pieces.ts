import type { PartKind, WaitedOn } from '../../model/routes.ts';
import type { Interval } from '../messages.ts';
import type { PathStep, RequestPath } from './messages.ts';
import type { Timeline } from './timeline.ts';

/** A shorter gap before a callback is Node reading its input, and so is that callback's time. */
const LEAD_IN_MS = 1;

/** The loop was held by one route, or by work outside any request, for `from` to `to`. */
export type Hold = Interval & {
  by: string | null;
  isOwn: boolean;
  /** The whole callbacks that it is cut from, whose samples tell its line. */
  whole: Interval;
};

/** A stretch of one request's latency. The pieces of a request follow one another without a gap. */
export type Piece = Interval & {
  kind: PartKind;
  behind: string | null;
  whole: Interval | null;
  estimated: boolean;
  wait: (Pick<PathStep, 'origin' | 'peer' | 'contendedMs'> & { on: WaitedOn | null; isNewCall: boolean }) | null;
};

type RouteName = (route: number) => string | null;

/** Who held the loop during `interval`, in order. Time in which it ran no callback is left out. */
export function holdsIn({ from, to }: Interval, root: number, timeline: Timeline, nameOf: RouteName): Hold[] {
  const holds: Hold[] = [];
  for (let index = timeline.search(from), end = timeline.count; index < end; index++) {
    const segment = timeline.at(index);
    if (segment.from >= to) break;
    const by = nameOf(timeline.routeOf(segment.request));
    const isOwn = segment.root === root;
    const last = holds.at(-1);
    const reachedAt = last?.to ?? from;
    const startedAt = segment.from - reachedAt < LEAD_IN_MS ? reachedAt : segment.from;
    const endedAt = Math.min(segment.to, to);
    if (last && last.to === startedAt && last.by === by && last.isOwn === isOwn) {
      last.to = endedAt;
      last.whole.to = segment.to;
    } else if (endedAt > startedAt) {
      holds.push({ from: startedAt, to: endedAt, by, isOwn, whole: { from: segment.from, to: segment.to } });
    }
  }
  return holds;
}

/** Cuts a request's latency into running, queued and waiting, along its critical path. */
export function piecesOf(path: RequestPath, timeline: Timeline, nameOf: RouteName): Piece[] {
  const pieces: Piece[] = [];
  let reachedAt = path.arrivedAt;
  const add = (kind: PartKind, to: number, more: Partial<Piece> = {}) => {
    const end = Math.min(to, path.endedAt);
    if (end <= reachedAt) return;
    pieces.push({ kind, from: reachedAt, to: end, behind: null, whole: null, estimated: false, wait: null, ...more });
    reachedAt = end;
  };
  /** `otherwise` is what the time between callbacks counts as. */
  const addLoopTime = (to: number, otherwise: PartKind, estimated = false) => {
    if (to <= reachedAt) return;
    for (const hold of holdsIn({ from: reachedAt, to }, path.root, timeline, nameOf)) {
      add(otherwise, hold.from, { estimated });
      if (hold.isOwn) add('running', hold.to, { whole: hold.whole });
      else add('queued', hold.to, { whole: hold.whole, behind: hold.by, estimated });
    }
    if (to - reachedAt < LEAD_IN_MS && pieces.at(-1)?.kind === otherwise)
      (pieces.at(-1) as Piece).to = reachedAt = Math.min(to, path.endedAt);
    else add(otherwise, to, { estimated });
  };

  let latestCall = '';
  for (const [index, step] of path.steps.entries()) {
    if (index > 0) {
      const { origin, on, peer, contendedMs, askedIn } = step;
      const call = origin === 0 ? `step ${index}` : `call ${askedIn}`;
      const count = pieces.length;
      add('waiting', step.readyAt, { wait: { origin, on, peer, contendedMs, isNewCall: call !== latestCall } });
      if (pieces.length > count) latestCall = call;
    }
    addLoopTime(step.from, 'queued', index === 0);
    addLoopTime(index === path.steps.length - 1 ? path.endedAt : step.to, 'running');
  }
  return pieces;
}
