import type { Origin, Place } from './finding.ts';

export const PART_KINDS = ['running', 'queued', 'waiting'] as const;
export type PartKind = (typeof PART_KINDS)[number];

export const WAITED_ON = ['socket', 'timer', 'pool', 'child', 'worker', 'client'] as const;
/** What ended a wait. `pool` is Node's thread pool. */
export type WaitedOn = (typeof WAITED_ON)[number];

/** One share of a request's latency. A field may be unknown (null), never wrong. */
export type Part = {
  kind: PartKind;
  ms: number;
  /** Running: its own busiest line. Queued: the line that held the loop. Waiting: the application's await or call. */
  at: Place | null;
  /** What that line calls, such as `pool.connect`. */
  call: string | null;
  /** Queued: the route or labelled work that held the loop. */
  behind: string | null;
  /** Waiting: what ended the wait, and the address of a socket's other end. */
  on: WaitedOn | null;
  peer: string | null;
  /** Waiting: how often one request waited there. */
  times: number;
  /** Waiting: the share of the slow requests that waited there, from 0 to 1. */
  share: number;
  /** Queued: the part of `ms` that passed before Node read the request, which is an estimate. */
  estimatedMs: number;
  /** Waiting: the part of `ms` that went on waiting for a free connection or pool thread. */
  contendedMs: number;
};

/** A stretch of one request's life, or of the loop's time meanwhile. `fromMs` counts from the request's arrival. */
export type Stretch = Pick<Part, 'kind' | 'ms' | 'at' | 'behind' | 'on'> & { fromMs: number; estimated: boolean };
export type LoopHolder = { fromMs: number; ms: number; by: string | null; at: Place | null };

export type SlowRequest = { time: string; ms: number; stretches: Stretch[]; loop: LoopHolder[] };

export type Route = {
  /** Such as `GET /orders/:id`, or the name given to `label()`. */
  route: string;
  count: number;
  /** The figures come from a sample of the requests, and `count` is an estimate. */
  sampled: boolean;
  /** Event streams and other long-lived responses, which are in neither `count` nor the percentiles. */
  streams: number;
  /** As a client on loopback sees it, so with the wait before Node read the request. */
  p50Ms: number;
  p99Ms: number;
  /** The mean latency of the slowest tenth of requests. */
  slowMs: number;
  /** Where that time went, largest first. */
  slow: Part[];
  advice: string[];
  /** The slowest few, slowest first. */
  slowest: SlowRequest[];
};

/** The application's line, with what it calls. */
export type CallingPlace = Place & { call?: string | undefined };

/** Sums over the requests of one band. A number named `at`, or first in `lines`, is an index into `places`. */
export type RecordedPart = {
  kind: PartKind;
  ms: number;
  behind?: string;
  on?: WaitedOn;
  at?: number;
  peer?: string;
  /** Waiting: no stacks were captured for these requests, so the lines are those of similar ones. */
  untraced?: boolean;
  /** Waiting: how many requests waited here, and how many times in all. */
  requests?: number;
  times?: number;
  estimatedMs?: number;
  contendedMs?: number;
  /** Running and queued: time by line, as the samples give it. -1 stands for no line of the application. */
  lines?: [at: number, ms: number][];
};

/** The requests of a route whose latencies lie close together. */
export type Band = { band: number; count: number; parts: RecordedPart[] };

export type RecordedRoute = {
  route: string;
  /** `[bucket, count]` for each bucket of latency in use. */
  latencies: [bucket: number, count: number][];
  streams?: number;
  bands: Band[];
  slowest?: SlowRequest[];
};

/** The requests that ended on one thread since its previous record of this type. */
export type RoutesRecord = Origin & {
  type: 'routes';
  sampled: boolean;
  places: CallingPlace[];
  routes: RecordedRoute[];
};

const BUCKETS_PER_DOUBLING = 16;
const BUCKETS_PER_BAND = 8;
const SHORTEST_MS = 1 / 64;

/** A bucket spans 4.4% of its latency, and a band 41%. */
export const bucketOf = (ms: number): number =>
  Math.round(Math.log2(Math.max(SHORTEST_MS, ms) / SHORTEST_MS) * BUCKETS_PER_DOUBLING);
export const msOfBucket = (bucket: number): number => SHORTEST_MS * 2 ** (bucket / BUCKETS_PER_DOUBLING);
export const bandOf = (bucket: number): number => Math.floor(bucket / BUCKETS_PER_BAND);

export function addTo<Key>(sums: Map<Key, number>, key: Key, amount: number): void {
  sums.set(key, (sums.get(key) ?? 0) + amount);
}

/** The first bucket by which `share` of the counts have been reached. */
export function bucketAtShare(counts: ReadonlyMap<number, number>, share: number): number {
  const sorted = [...counts].sort(([a], [b]) => a - b);
  let left = sorted.reduce((total, [, count]) => total + count, 0) * share - 1e-9;
  return sorted.find(([, count]) => (left -= count) <= 0)?.[0] ?? 0;
}
