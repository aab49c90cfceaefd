import { adviceForRoute } from './route-advice.ts';
import {
  addTo,
  type Band,
  bandOf,
  bucketAtShare,
  type CallingPlace,
  msOfBucket,
  type Part,
  type RecordedPart,
  type Route,
  type RoutesRecord,
  type SlowRequest,
} from './routes.ts';

const MAX_ROUTES = 500;
const MAX_PARTS = 64;
const MAX_LINES = 16;
const WATERFALLS = 3;
const SLOW_SHARE = 0.1;
/** A line is named for a running or queued part only if the samples give it this much of the part. */
const LINE_SHARE = 0.25;
const FIGURES = ['ms', 'requests', 'times', 'estimatedMs', 'contendedMs'] as const;

type LineTime = { at: CallingPlace | null; ms: number };
type Sum = Pick<Part, 'kind' | 'behind' | 'on' | 'peer'> &
  Record<(typeof FIGURES)[number], number> & {
    at: CallingPlace | null;
    lines: Map<string, LineTime>;
    untraced: boolean;
  };
type Sums = Map<string, Sum>;
type Tally = {
  latencies: Map<number, number>;
  bands: Map<number, { count: number; sums: Sums }>;
  streams: number;
  sampled: boolean;
  slowest: SlowRequest[];
};

const keyOf = (place: CallingPlace | null) => (place ? `${place.file}:${place.line}` : '');
const total = (amounts: Iterable<number>) => [...amounts].reduce((sum, amount) => sum + amount, 0);
const tenths = (value: number) => (value < 1 ? Number(value.toPrecision(2)) : Math.round(value * 10) / 10);

/** One line can make several calls, and is named after the one with most of the time. */
function addLine(lines: Map<string, LineTime>, { at, ms }: LineTime): void {
  const known = lines.get(keyOf(at));
  lines.set(keyOf(at), { at: known && known.ms >= ms ? known.at : at, ms: (known?.ms ?? 0) + ms });
}

function toSum({ kind, behind, on, peer, at, lines = [], ...figures }: RecordedPart, places: CallingPlace[]): Sum {
  const named = new Map<string, LineTime>();
  for (const [index, ms] of lines) addLine(named, { at: places[index] ?? null, ms });
  return {
    kind,
    behind: behind ?? null,
    on: on ?? null,
    peer: peer ?? null,
    at: places[at ?? -1] ?? null,
    lines: named,
    untraced: false,
    requests: 0,
    times: 0,
    estimatedMs: 0,
    contendedMs: 0,
    ...figures,
  };
}

/** Adds `factor` times `part` to the sum of its kind. Past the limit, it joins one that names nothing. */
function addPart(sums: Sums, part: Sum, factor: number): void {
  const key = `${part.kind} ${part.behind} ${part.on} ${keyOf(part.at)} ${part.untraced && part.peer}`;
  let sum = sums.get(key);
  if (!sum && sums.size >= MAX_PARTS && (part.behind || part.at || part.peer))
    return addPart(sums, { ...part, behind: null, at: null, peer: null, lines: new Map() }, factor);
  if (!sum) {
    sum = { ...part, ms: 0, requests: 0, times: 0, estimatedMs: 0, contendedMs: 0, lines: new Map() };
    sums.set(key, sum);
  }
  if (part.ms * factor > sum.ms) Object.assign(sum, { at: part.at, peer: part.peer ?? sum.peer });
  for (const figure of FIGURES) sum[figure] += part[figure] * factor;
  for (const { at, ms } of part.lines.values()) addLine(sum.lines, { at, ms: ms * factor });
  if (sum.lines.size > MAX_LINES * 2)
    sum.lines = new Map([...sum.lines].sort(([, a], [, b]) => b.ms - a.ms).slice(0, MAX_LINES));
}

function busiestLine({ lines, ms }: Sum): CallingPlace | null {
  const [top] = [...lines.values()].filter(({ at }) => at).sort((a, b) => b.ms - a.ms);
  const sampledMs = total([...lines.values()].map((line) => line.ms));
  return top && top.ms >= Math.max(sampledMs, ms / 2) * LINE_SHARE ? top.at : null;
}

/** `scale` turns a sum into a mean, over `count` requests. */
function toPart(sum: Sum, scale: number, count: number): Part {
  const { kind, behind, on, peer } = sum;
  const place = kind === 'waiting' ? sum.at : busiestLine(sum);
  return {
    kind,
    ms: tenths(sum.ms * scale),
    at: place && { file: place.file, line: place.line, function: place.function },
    call: place?.call ?? null,
    behind,
    on,
    peer,
    times: sum.requests > 0 ? Math.round(sum.times / sum.requests) : 0,
    share: Math.min(1, Math.round((sum.requests / count) * 100) / 100),
    estimatedMs: tenths(sum.estimatedMs * scale),
    contendedMs: tenths(sum.contendedMs * scale),
  };
}

/** Shares out an untraced wait among the lines at which traced requests of nearly the same latency waited for the same thing. */
function placed(wait: Sum, band: number, bands: Tally['bands']): Sum[] {
  const alikeIn = (near: number) =>
    [...(bands.get(near)?.sums.values() ?? [])].filter(
      ({ kind, untraced, on, peer }) => kind === 'waiting' && !untraced && on === wait.on && peer === wait.peer,
    );
  const anywhere = [...bands.keys()].flatMap(alikeIn);
  const hasOneLine = new Set(anywhere.map(({ at }) => keyOf(at))).size === 1;
  const alike = [alikeIn(band), [band - 1, band + 1].flatMap(alikeIn), hasOneLine ? anywhere : []].find(
    ({ length }) => length > 0,
  );
  if (!alike) return [{ ...wait, untraced: false }];
  const alikeMs = total(alike.map(({ ms }) => ms));
  const mostRequests = Math.max(...alike.map(({ requests }) => requests));
  return alike.map((traced) => {
    const [share, scale] = [traced.ms / alikeMs, wait.requests / mostRequests];
    const counts = { requests: traced.requests * scale, times: traced.times * scale };
    return { ...traced, ...counts, ms: wait.ms * share, contendedMs: wait.contendedMs * share };
  });
}

/** The mean over the slowest tenth of a route's requests. */
function slowestTenth({ latencies, bands }: Tally): Pick<Route, 'slowMs' | 'slow'> {
  const wanted = Math.ceil(total(latencies.values()) * SLOW_SHARE - 1e-9);
  const msInBand = new Map<number, number>();
  let left = wanted;
  for (const [bucket, count] of [...latencies].sort(([a], [b]) => b - a)) {
    if (left > 0) addTo(msInBand, bandOf(bucket), Math.min(left, count) * msOfBucket(bucket));
    left -= count;
  }
  const sums: Sums = new Map();
  let count = 0;
  for (const [band, ms] of msInBand) {
    const parts = [...(bands.get(band)?.sums.values() ?? [])].flatMap((part) =>
      part.untraced ? placed(part, band, bands) : part,
    );
    const bandMs = total(parts.map((part) => part.ms));
    if (bandMs === 0) continue;
    for (const part of parts) addPart(sums, part, ms / bandMs);
    count += ((bands.get(band)?.count ?? 0) * ms) / bandMs;
  }
  const slowMs = wanted > 0 ? total(msInBand.values()) / wanted : 0;
  const explainedMs = total([...sums.values()].map(({ ms }) => ms));
  // What little was recorded must not be made to stand for the rest.
  const isExplained = explainedMs > (slowMs * wanted) / 2;
  const slow = isExplained
    ? [...sums.values()].sort((a, b) => b.ms - a.ms).map((sum) => toPart(sum, slowMs / explainedMs, count))
    : [];
  return { slowMs: tenths(slowMs), slow };
}

/** Adds up `routes` records, from any number of processes, in memory that does not grow with their number. */
export class RouteTally {
  readonly #routes = new Map<string, Tally>();

  add({ routes, places, sampled }: RoutesRecord): void {
    for (const { route, latencies, streams = 0, bands, slowest = [] } of routes) {
      const tally = this.#tallyOf(route);
      tally.sampled ||= sampled;
      tally.streams += streams;
      for (const [bucket, count] of latencies) addTo(tally.latencies, bucket, count);
      for (const band of bands) addBand(tally, band, places);
      if (slowest.length > 0)
        tally.slowest = [...tally.slowest, ...slowest].sort((a, b) => b.ms - a.ms).slice(0, WATERFALLS);
    }
  }

  /** The route with the slowest requests first. */
  read(): Route[] {
    const routes = [...this.#routes].map(([route, tally]): Route => {
      const { latencies, sampled, slowest } = tally;
      const msAt = (share: number) => (latencies.size > 0 ? tenths(msOfBucket(bucketAtShare(latencies, share))) : 0);
      const figures = {
        route,
        count: Math.round(total(latencies.values())),
        sampled,
        streams: Math.round(tally.streams),
      };
      const account = { ...figures, p50Ms: msAt(0.5), p99Ms: msAt(0.99), ...slowestTenth(tally) };
      return { ...account, advice: adviceForRoute(account), slowest };
    });
    return routes.sort((a, b) => b.p99Ms - a.p99Ms || b.count - a.count);
  }

  #tallyOf(route: string): Tally {
    let tally = this.#routes.get(route);
    if (tally) return tally;
    if (this.#routes.size >= MAX_ROUTES && route !== 'other') return this.#tallyOf('other');
    tally = { latencies: new Map(), bands: new Map(), streams: 0, sampled: false, slowest: [] };
    this.#routes.set(route, tally);
    return tally;
  }
}

function addBand({ bands }: Tally, { band, count, parts }: Band, places: CallingPlace[]): void {
  const known = bands.get(band) ?? { count: 0, sums: new Map() };
  bands.set(band, known);
  known.count += count;
  for (const part of parts) addPart(known.sums, toSum(part, places), 1);
}
