import type { HealthReading } from './health.ts';
import type { Labels, Row, LabelledTally } from './tally.ts';
import type { Totals } from './totals.ts';

export const PROMETHEUS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

const seconds = (ms: number) => Math.round(ms * 1000) / 1e6;
const quote = (value: string) => `"${value.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;

function sample(name: string, labels: Labels, value: number): string {
  const pairs = Object.entries(labels).map(([label, text]) => `${label}=${quote(text)}`);
  return `${name}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${value}\n`;
}

const family = (name: string, type: string, help: string, samples: string[]) =>
  samples.length > 0 ? `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${samples.join('')}` : '';

const single = (type: string) => (name: string, help: string, value: number) =>
  family(name, type, help, [sample(name, {}, value)]);
const gauge = single('gauge');
const counter = single('counter');

const timeSamples = (name: string, rows: Row[]) => rows.map((row) => sample(name, row.labels, seconds(row.ms)));

function stalls(prefix: string, by: string, { rows }: LabelledTally): string {
  const [count, time] = [`${prefix}_stalls_total`, `${prefix}_lost_seconds_total`];
  const counts = rows.map((row) => sample(count, row.labels, row.count));
  return (
    family(count, 'counter', `Stalls, by ${by}.`, counts) +
    family(time, 'counter', `Time lost to stalls, by ${by}.`, timeSamples(time, rows))
  );
}

function requests({ requestTimes, queuedBehind }: Totals): string {
  const count = 'loopscope_route_requests_total';
  const time = 'loopscope_route_time_seconds_total';
  const queued = 'loopscope_route_queued_seconds_total';
  const counts = (requestTimes[0]?.tally.rows ?? []).map((row) =>
    sample(count, { route: row.labels.route ?? '' }, row.count),
  );
  const times = requestTimes.flatMap(({ tally }) => timeSamples(time, tally.rows));
  return (
    family(count, 'counter', 'Requests, estimated from a sample.', counts) +
    family(time, 'counter', 'The time of those requests, by state.', times) +
    family(
      queued,
      'counter',
      'Their queued time, by the route that held the loop.',
      timeSamples(queued, queuedBehind.rows),
    )
  );
}

function histogram({ buckets, delaySumMs, delayCount }: Totals): string {
  const name = 'loopscope_eventloop_delay_seconds';
  const le = (boundMs: number) => (boundMs === Infinity ? '+Inf' : String(seconds(boundMs)));
  return family(name, 'histogram', 'How late the event loop ran a timer.', [
    ...buckets.map(({ boundMs, count }) => sample(`${name}_bucket`, { le: le(boundMs) }, count)),
    sample(`${name}_sum`, {}, seconds(delaySumMs)),
    sample(`${name}_count`, {}, delayCount),
  ]);
}

/** The `nodejs_eventloop_lag_*` names are those of prom-client, which existing dashboards read. */
export function prometheusText(reading: HealthReading, processes: number, totals: Totals): string {
  const { delay, blockedMs, utilization, poolWaitMs } = reading;
  const statistics = ['min', 'max', 'mean', 'stddev', 'p50', 'p90', 'p99'] as const;
  return [
    gauge(
      'nodejs_eventloop_lag_seconds',
      'The stall in progress, or else the mean delay.',
      seconds(blockedMs || delay.meanMs),
    ),
    ...statistics.map((name) =>
      gauge(
        `nodejs_eventloop_lag_${name}_seconds`,
        `The ${name} of recent event loop delays.`,
        seconds(delay[`${name}Ms`]),
      ),
    ),
    gauge('nodejs_eventloop_utilization', 'The share of recent time that the event loop was busy.', utilization),
    gauge('loopscope_eventloop_blocked_seconds', 'How long the stall in progress has lasted.', seconds(blockedMs)),
    poolWaitMs === null
      ? ''
      : gauge('loopscope_pool_wait_seconds', 'The longest recent wait for a pool thread.', seconds(poolWaitMs)),
    gauge('loopscope_processes', 'Processes that this port speaks for, without a cluster primary.', processes),
    gauge('loopscope_start_time_seconds', 'When the counters began.', seconds(totals.startedAtMs)),
    histogram(totals),
    stalls('loopscope', 'kind', totals.byKind),
    stalls('loopscope_uncounted', 'why they are not held against the application', totals.uncounted),
    stalls('loopscope_culprit', 'line', totals.byCulprit),
    stalls('loopscope_route', 'route template', totals.byRoute),
    requests(totals),
    counter('loopscope_requests_shed_total', 'Requests rejected under overload.', totals.shed),
  ].join('');
}
