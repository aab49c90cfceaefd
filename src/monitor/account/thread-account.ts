import { setTimeout as sleep } from 'node:timers/promises';
import { addTo, bandOf, bucketAtShare, type CallingPlace, type RecordedRoute } from '../../model/routes.ts';
import { Table } from '../../model/table.ts';
import { ownershipOf } from '../../source/frames.ts';
import { now } from '../clock.ts';
import type { Profile } from '../diagnose/profile.ts';
import type { Interval } from '../messages.ts';
import { originAt } from '../output/records.ts';
import { SLOT } from '../shared-state.ts';
import { warnOfFault } from '../warn.ts';
import type { WatchdogContext } from '../watchdog/service.ts';
import type { WatchedThread } from '../watchdog/watched-thread.ts';
import { AcceptQueue } from './accept-queue.ts';
import { rounded, sumBand } from './bands.ts';
import { Lines } from './lines.ts';
import { type Batch, ROUTE_TIMES } from './messages.ts';
import { type Hold, holdsIn } from './pieces.ts';
import { type Described, type RouteInBatch, routesInBatch, timesOf } from './requests-in-batch.ts';
import { Timeline } from './timeline.ts';
import { TraceWriter } from './trace-writer.ts';
import { waterfallOf } from './waterfall.ts';

const KEPT_PROFILES = 16;
const PROFILE_TIMEOUT_MS = 12_000;
const LAST_PROFILE_TIMEOUT_MS = 500;
const SOURCE_MAP_TIMEOUT_MS = 500;
const WATERFALLS = 3;
const POOL_WAIT_KEPT_MS = 3000;
/** Only the slowest tenth is ever explained, so once a route has this many requests, its faster half is only counted. */
const ALL_EXPLAINED_UP_TO = 200;

type Pending = { endedAt: number; routes: RouteInBatch[]; holds: Map<Described, Hold[]> };
type RouteHistory = { latencies: Map<number, number>; count: number; slowestMs: number[] };

const latencyOf = ({ path }: Described) => path.endedAt - path.arrivedAt;

/** Turns one thread's batches of requests into totals at once, and into records when the samples for them have come. */
export class ThreadAccount {
  readonly #thread: WatchedThread;
  readonly #context: WatchdogContext;
  readonly #routes: string[] = [];
  readonly #history = new Map<string, RouteHistory>();
  #timeline: Timeline | undefined;
  #acceptQueue: AcceptQueue | undefined;
  #profiles: { period: Interval; read: () => Profile }[] = [];
  #pending: Pending[] = [];
  #work: Promise<void> = Promise.resolve();
  #trace: TraceWriter | undefined;
  #poolWait = { ms: 0, at: 0 };

  constructor(thread: WatchedThread, context: WatchdogContext) {
    this.#thread = thread;
    this.#context = context;
  }

  add(batch: Batch): void {
    const timeline = (this.#timeline = new Timeline(batch.timeline));
    this.#acceptQueue = new AcceptQueue(batch.acceptQueue);
    this.#routes.splice(batch.routes.from, Number.POSITIVE_INFINITY, ...batch.routes.names);
    this.#writeTrace(batch, timeline);
    const routes = routesInBatch(batch, timeline, this.#nameOf);
    if (routes.length === 0) return;
    const times = routes.map(timesOf).filter(({ count }) => count > 0);
    for (const service of this.#context.services) service.onRouteTimes?.(times, this.#thread);
    if (batch.wantsTimes) this.#thread.port.send(ROUTE_TIMES, times);
    if (this.#context.windowMs() === null) return;
    const holds = new Map<Described, Hold[]>();
    for (const route of routes) {
      const slowest = this.#remember(route);
      if (!slowest) continue;
      const { arrivedAt: from, endedAt: to, root } = slowest.path;
      holds.set(slowest, holdsIn({ from, to }, root, timeline, this.#nameOf));
    }
    const endedAt = batch.paths.reduce((latest, path) => Math.max(latest, path.endedAt), 0) || now();
    this.#pending.push({ endedAt, routes, holds });
    if (this.#context.settings.underRun) this.#recordUpTo(this.#sampledUntil);
  }

  profileEnded(period: Interval, read: () => Profile): void {
    if (this.#context.windowMs() === null) return;
    let profile: Profile | undefined;
    this.#profiles = [...this.#profiles.slice(1 - KEPT_PROFILES), { period, read: () => (profile ??= read()) }];
    this.#recordUpTo(period.to);
  }

  tick(at: number): void {
    this.#acceptQueue?.read(now());
    const ms = this.#context.owner.state.get(SLOT.poolWaitMs);
    if (ms >= this.#poolWait.ms || at - this.#poolWait.at > POOL_WAIT_KEPT_MS)
      this.#poolWait = { ms: Math.max(0, ms), at };
    const { noSampler, underRun } = this.#context.settings;
    const timeoutMs = noSampler || underRun ? PROFILE_TIMEOUT_MS / 6 : PROFILE_TIMEOUT_MS;
    const isBeating = this.#thread.state.lateMs(at) === 0 && this.#thread.state.get(SLOT.lastBeatAt) > 0;
    if (at - (this.#pending[0]?.endedAt ?? at) > (isBeating ? timeoutMs : PROFILE_TIMEOUT_MS)) this.#recordUpTo(at);
  }

  /** The thread has just ended a profile, which may still be on its way. */
  async flush(): Promise<void> {
    const deadline = now() + (this.#context.settings.noSampler ? 0 : LAST_PROFILE_TIMEOUT_MS);
    while ((this.#pending.at(-1)?.endedAt ?? 0) > this.#sampledUntil && now() < deadline) await sleep(1);
    this.#recordUpTo(Number.POSITIVE_INFINITY);
    await this.#work;
  }

  get #sampledUntil(): number {
    return this.#profiles.at(-1)?.period.to ?? 0;
  }

  readonly #nameOf = (id: number): string | null => this.#routes[id - 1] ?? null;

  /** Returns the route's slowest request in this batch, if it is among the slowest ever. */
  #remember({ route, latencies, described }: RouteInBatch): Described | undefined {
    const history = this.#history.get(route) ?? { latencies: new Map(), count: 0, slowestMs: [] as number[] };
    this.#history.set(route, history);
    for (const [bucket, count] of latencies) {
      addTo(history.latencies, bucket, count);
      history.count += count;
    }
    const slowest = described.toSorted((a, b) => latencyOf(b) - latencyOf(a))[0];
    if (!slowest || latencyOf(slowest) <= (history.slowestMs[WATERFALLS - 1] ?? 0)) return undefined;
    history.slowestMs = [...history.slowestMs, latencyOf(slowest)].sort((a, b) => b - a).slice(0, WATERFALLS);
    return slowest;
  }

  #recordUpTo(at: number): void {
    const ready = this.#pending.filter(({ endedAt }) => endedAt <= at);
    if (ready.length === 0) return;
    this.#pending = this.#pending.filter(({ endedAt }) => endedAt > at);
    this.#work = this.#work.then(() => this.#record(ready)).catch(warnOfFault);
  }

  async #record(batches: Pending[]): Promise<void> {
    const { scripts, settings } = this.#context;
    const all = batches.flatMap(({ routes }) => routes);
    const described = all.flatMap((route) => route.described);
    const from = described.reduce((earliest, { path }) => Math.min(earliest, path.arrivedAt), now());
    const profiles = this.#profiles.filter(({ period }) => period.to >= from).map(({ read }) => read());
    const paths = new Set(profiles.flatMap(({ samples }) => samples.map(({ path }) => path)));
    const frames = [
      ...[...paths].flatMap((path) => path.frames),
      ...this.#thread.origins
        .flat()
        .map(({ frame }) => frame)
        .filter(({ url }) => ownershipOf(url) === 'application'),
    ];
    await this.#thread.prepareSources(frames, SOURCE_MAP_TIMEOUT_MS);

    const lines = new Lines(
      scripts,
      this.#timeline as Timeline,
      this.#thread.origins,
      profiles,
      this.#thread.samplingMs,
    );
    const places = new Table<CallingPlace>();
    const holds = new Map(batches.flatMap((batch) => [...batch.holds]));
    const routes = [...new Set(all.map(({ route }) => route))].map((name) =>
      this.#recordedRoute(
        name,
        all.filter(({ route }) => route === name),
        holds,
        lines,
        places,
      ),
    );
    const origin = originAt((batches.at(-1) as Pending).endedAt, this.#thread.threadId);
    this.#context.record({ type: 'routes', ...origin, sampled: !settings.follow, places: places.values, routes });
  }

  #recordedRoute(
    route: string,
    batches: RouteInBatch[],
    holds: Map<Described, Hold[]>,
    lines: Lines,
    places: Table<CallingPlace>,
  ): RecordedRoute {
    const latencies = new Map<number, number>();
    for (const batch of batches) for (const [bucket, count] of batch.latencies) addTo(latencies, bucket, count);
    const history = this.#history.get(route) as RouteHistory;
    const median = Math.min(bucketAtShare(history.latencies, 0.5), bucketAtShare(latencies, 0.5));
    const lowestBand = history.count > ALL_EXPLAINED_UP_TO ? bandOf(median) : 0;
    const described = batches.flatMap((batch) => batch.described);
    const bands = [...new Set(described.map(({ band }) => band))].filter((band) => band >= lowestBand);
    const streams = batches.reduce((count, batch) => count + batch.streams, 0);
    const slowest = described.flatMap((request) => {
      const held = holds.get(request);
      return held && history.slowestMs.includes(latencyOf(request)) ? waterfallOf(request, held, lines) : [];
    });
    return {
      route,
      latencies: [...latencies].map(([bucket, count]) => [bucket, Math.round(count * 100) / 100]),
      ...(streams > 0 && { streams: rounded(streams) }),
      bands: bands.map((band) =>
        sumBand(
          band,
          described.filter((request) => request.band === band),
          lines,
          places,
          this.#poolWait.ms,
        ),
      ),
      ...(slowest.length > 0 && { slowest }),
    };
  }

  #writeTrace({ segments, types }: Batch, timeline: Timeline): void {
    const { settings, scripts, process } = this.#context;
    if (!settings.traceFile || process.launcher) return;
    this.#trace ??= new TraceWriter(settings.traceFile, process, this.#thread.threadId);
    const lines = new Lines(scripts, timeline, this.#thread.origins, [], this.#thread.samplingMs);
    this.#trace.write(timeline, segments, { types, routeOf: this.#nameOf, lineOf: (id) => lines.ofOrigin(id) });
  }
}
