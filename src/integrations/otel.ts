import { performance } from 'node:perf_hooks';
import {
  type BatchObservableCallback,
  isSpanContextValid,
  type Meter,
  type MeterProvider,
  metrics,
  ROOT_CONTEXT,
  trace,
  TraceFlags,
} from '@opentelemetry/api';
import { type LoggerProvider, type LogRecord, logs, SeverityNumber } from '@opentelemetry/api-logs';
import { causePlace } from '../model/causes.ts';
import { headline } from '../model/describe.ts';
import { LoopscopeError } from '../model/errors.ts';
import type { Finding } from '../model/finding.ts';
import { scopeOf } from '../model/scope.ts';
import type { RouteTimes } from '../monitor/account/messages.ts';
import { BACKGROUND, REQUEST_STATES } from '../monitor/route-metrics.ts';
import type { Monitor } from '../monitor/host/monitor.ts';
import { hints, type TraceIds } from '../monitor/host/request-hints.ts';

const SCOPE = 'loopscope';
const DELAY_STATISTICS = ['min', 'max', 'mean', 'stddev', 'p50', 'p90', 'p99'] as const;

export type OpenTelemetryOptions = {
  /** The global provider by default, which must then be set first. */
  meterProvider?: MeterProvider;
  /** The global provider by default. */
  loggerProvider?: LoggerProvider;
};

/**
 * Reports the standard event loop metrics, and each finding as a log record. Returns a function that stops it.
 *
 * @example reportToOpenTelemetry(monitor({ routes: true }))
 */
export function reportToOpenTelemetry(monitor: Monitor, options: OpenTelemetryOptions = {}): () => void {
  if (typeof monitor?.stats !== 'function') {
    throw new LoopscopeError('LOOPSCOPE_BAD_OPTION', 'Pass a running monitor: reportToOpenTelemetry(monitor()).');
  }
  const meter = (options.meterProvider ?? metrics).getMeter(SCOPE);
  const stopMetrics = observeMetrics(monitor, meter);
  const logger = (options.loggerProvider ?? logs).getLogger(SCOPE);
  const emit = (finding: Finding) => logger.emit(logRecordOf(finding));
  monitor.on('finding', emit);
  const own = {
    readTrace: () => activeTrace(),
    onRouteTimes: routeCounters(meter),
    onQueuedTime: (ms: number) => void trace.getActiveSpan()?.setAttribute('loopscope.queued_ms', ms),
  };
  Object.assign(hints(), own);
  return () => {
    stopMetrics();
    monitor.off('finding', emit);
    if (hints().readTrace !== own.readTrace) return;
    Object.assign(hints(), { readTrace: undefined, onRouteTimes: undefined, onQueuedTime: undefined });
  };
}

function activeTrace(): TraceIds | undefined {
  const span = trace.getActiveSpan()?.spanContext();
  if (!span || !isSpanContextValid(span)) return undefined;
  return { traceId: span.traceId, spanId: span.spanId, traceFlags: span.traceFlags };
}

function routeCounters(meter: Meter): (times: RouteTimes[]) => void {
  const requests = meter.createCounter('loopscope.route.requests', {
    unit: '{request}',
    description: 'Requests, estimated from a sample.',
  });
  const time = meter.createCounter('loopscope.route.time', {
    unit: 's',
    description: 'The time of those requests, by state.',
  });
  const queued = meter.createCounter('loopscope.route.queued.time', {
    unit: 's',
    description: 'Their queued time, by the route that held the loop.',
  });
  return (times) => {
    for (const each of times) {
      const route = { 'loopscope.route': each.route };
      requests.add(each.count, route);
      for (const state of REQUEST_STATES) time.add(each[`${state}Ms`] / 1000, { ...route, 'loopscope.state': state });
      for (const [by, ms] of each.behind) queued.add(ms / 1000, { ...route, 'loopscope.behind': by ?? BACKGROUND });
    }
  };
}

function observeMetrics(monitor: Monitor, meter: Meter): () => void {
  const delays = DELAY_STATISTICS.map((name) => {
    const description = `The ${name} of event loop delay over the last ten seconds.`;
    return { name, gauge: meter.createObservableGauge(`nodejs.eventloop.delay.${name}`, { unit: 's', description }) };
  });
  const utilization = meter.createObservableGauge('nodejs.eventloop.utilization', {
    unit: '1',
    description: 'The share of the last ten seconds that the event loop was busy.',
  });
  const time = meter.createObservableCounter('nodejs.eventloop.time', {
    unit: 's',
    description: 'Time that the event loop has spent in each state.',
  });
  const lost = meter.createObservableCounter('loopscope.stall.time', {
    unit: 's',
    description: 'Time lost to stalls, including repeats that got no log record.',
  });
  const observe: BatchObservableCallback = (result) => {
    const stats = monitor.stats();
    const { active, idle } = performance.eventLoopUtilization();
    for (const { name, gauge } of delays) result.observe(gauge, stats[`${name}DelayMs`] / 1000);
    result.observe(utilization, stats.utilization);
    result.observe(time, active / 1000, { 'nodejs.eventloop.state': 'active' });
    result.observe(time, idle / 1000, { 'nodejs.eventloop.state': 'idle' });
    result.observe(lost, stats.stalledMs / 1000);
  };
  const instruments = [...delays.map(({ gauge }) => gauge), utilization, time, lost];
  meter.addBatchObservableCallback(observe, instruments);
  return () => meter.removeBatchObservableCallback(observe, instruments);
}

/** A log record, because a finding arrives after the stalled request's span has ended. */
function logRecordOf(finding: Finding): LogRecord {
  const { traceId, spanId, traceFlags = TraceFlags.NONE } = finding;
  const place = causePlace(finding);
  const attributes = {
    'code.function.name': place?.function,
    'code.file.path': place?.file,
    'code.line.number': place?.line,
    'code.stacktrace':
      finding.stack.map((frame) => `at ${frame.function} (${frame.file}:${frame.line})`).join('\n') || null,
    'thread.id': finding.threadId,
    'loopscope.finding.id': finding.id,
    'loopscope.kind': finding.kind,
    'loopscope.scope': scopeOf(finding),
    'loopscope.duration_ms': finding.durationMs,
    'loopscope.ongoing': finding.ongoing,
    'loopscope.phase': finding.phase,
    'loopscope.native': finding.native,
    'loopscope.route': finding.route,
    'loopscope.advice': finding.advice,
  };
  return {
    eventName: 'loopscope.finding',
    timestamp: new Date(finding.time),
    severityNumber: SeverityNumber.WARN,
    severityText: 'WARN',
    body: headline(finding, process.cwd()),
    attributes: Object.fromEntries(
      Object.entries(attributes).filter(([, value]) => value !== null && value !== undefined),
    ),
    // Never the context in which the finding happens to be delivered.
    context: traceId && spanId ? trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags }) : ROOT_CONTEXT,
  };
}
