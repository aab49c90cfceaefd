import { addTo, bandOf, bucketOf } from '../../model/routes.ts';
import { hints } from '../host/request-hints.ts';
import type { FollowedRequest } from '../host/requests.ts';
import { AcceptQueue } from './accept-queue.ts';
import type { Batch, RequestPath, RouteCounts } from './messages.ts';
import { criticalPath, type RequestStep } from './steps.ts';
import { Timeline } from './timeline.ts';

const MAX_ROUTES = 300;
const OTHER_ROUTES = 'other';
/** For each band of each route in one batch. Slow requests are rare, so nearly all of them are described. */
const TRACED_PATHS = 4;
const UNTRACED_PATHS = 1;
const MAX_STEPS = 20_000;

/** Gathers ended requests for the watchdog. It lasts as long as the monitor, through each spell of following. */
export class Batcher {
  readonly timeline = new Timeline();
  readonly acceptQueue = new AcceptQueue();
  readonly types: string[] = [];
  readonly #routeIds = new Map<string, number>();
  readonly #routes: string[] = [];
  #sent = { routes: 0, segments: 0 };
  #counts = new Map<number, RouteCounts>();
  #paths: RequestPath[] = [];
  /** By route and band. Those of untraced requests are under the negative of that key. */
  readonly #pathCounts = new Map<number, number>();
  #steps = 0;

  /** Lets the watchdog tell whose a segment of the timeline was. */
  name(request: FollowedRequest): number {
    const route = this.#idOf(request.route());
    this.timeline.setRoute(request.number, route);
    return route;
  }

  addStream(route: number): void {
    this.#countsOf(route).streams++;
  }

  /** `last` is null where the path is unknown. */
  add(route: number, request: FollowedRequest, last: RequestStep | null, endedAt: number): void {
    const { arrivedAt, isTraced } = request;
    const bucket = bucketOf(endedAt - arrivedAt);
    addTo(this.#countsOf(route).latencies, bucket, 1);
    const key = route * 1024 + bandOf(bucket);
    const traced = this.#pathCounts.get(key) ?? 0;
    const hasEnough = isTraced ? traced >= TRACED_PATHS : traced + (this.#pathCounts.get(-key) ?? 0) >= UNTRACED_PATHS;
    if (!last || hasEnough || this.#steps > MAX_STEPS) return;
    addTo(this.#pathCounts, isTraced ? key : -key, 1);
    const steps = criticalPath(last, request.startedAt).map(
      ({ from, to, readyAt, on, peer, origin, askedIn, contendedMs }) => {
        return { from, to, readyAt, on, peer, origin: origin?.id ?? 0, askedIn, contendedMs };
      },
    );
    this.#steps += steps.length;
    this.#paths.push({ route, root: request.root.number, isTraced, arrivedAt, endedAt, steps });
  }

  /** Null when there is nothing to tell. `withSegments` sends a batch for the sake of the timeline alone. */
  take(weight: number, withSegments: boolean): Batch | null {
    const sent = this.#sent;
    const segments = this.timeline.count;
    if (this.#counts.size === 0 && !(withSegments && segments > sent.segments)) return null;
    const batch: Batch = {
      timeline: this.timeline.buffer,
      acceptQueue: this.acceptQueue.buffer,
      routes: { from: sent.routes, names: this.#routes.slice(sent.routes) },
      counts: this.#counts,
      paths: this.#paths,
      weight,
      segments,
      types: this.types,
      wantsTimes: hints().onRouteTimes !== undefined,
    };
    this.#sent = { routes: this.#routes.length, segments };
    this.#counts = new Map();
    this.#paths = [];
    this.#pathCounts.clear();
    this.#steps = 0;
    return batch;
  }

  #idOf(name: string): number {
    const known = this.#routeIds.get(name);
    if (known) return known;
    if (this.#routes.length >= MAX_ROUTES && name !== OTHER_ROUTES) return this.#idOf(OTHER_ROUTES);
    this.#routeIds.set(name, this.#routes.push(name));
    return this.#routes.length;
  }

  #countsOf(route: number): RouteCounts {
    let counts = this.#counts.get(route);
    if (!counts) this.#counts.set(route, (counts = { latencies: new Map(), streams: 0 }));
    return counts;
  }
}
