import * as v from 'valibot';
import { ACTIVITIES, KINDS, PHASES, QUEUES } from './finding.ts';
import { HOLDER_KINDS } from './pending.ts';
import type { RecordingRecord } from './recording.ts';
import { routesFields } from './routes-schema.ts';

const amount = v.pipe(v.number(), v.minValue(0));
const orNull = <S extends v.GenericSchema>(schema: S) => v.nullish(schema, null);

const origin = {
  time: v.pipe(
    v.string(),
    v.check((time) => !Number.isNaN(Date.parse(time))),
  ),
  hostname: v.optional(v.string(), ''),
  pid: v.optional(v.number(), 0),
  threadId: v.optional(v.number(), 0),
};
const place = { file: v.string(), line: amount, function: v.string(), column: v.optional(amount) };

const header = v.object({
  type: v.literal('header'),
  format: v.literal('loopscope'),
  version: v.number(),
  ...origin,
  node: v.string(),
  title: v.string(),
  cwd: v.string(),
  thresholdMs: amount,
  launcher: v.boolean(),
});

const samples = v.pipe(
  v.object({ intervalMs: amount, frames: v.array(v.object({ ...place, parent: v.number() })), ticks: v.array(amount) }),
  v.check(
    ({ frames, ticks }) => frames.every(({ parent }, index) => parent < index) && ticks.every((tick) => tick in frames),
  ),
);

const finding = v.object({
  type: v.literal('finding'),
  id: v.string(),
  ...origin,
  kind: v.picklist(KINDS),
  activity: v.fallback(v.picklist(ACTIVITIES), 'unknown'),
  durationMs: amount,
  ongoing: v.optional(v.boolean(), false),
  phase: orNull(v.picklist(PHASES)),
  queue: orNull(v.picklist(QUEUES)),
  culprit: orNull(v.object(place)),
  caller: orNull(v.object(place)),
  native: orNull(v.string()),
  route: orNull(v.string()),
  stack: v.optional(v.array(v.object(place)), []),
  advice: v.optional(v.string(), ''),
  launcher: v.optional(v.boolean(), false),
  expected: v.optional(v.boolean(), false),
  call: v.optional(v.string()),
  package: v.optional(v.string()),
  parts: v.optional(v.array(v.object({ name: v.string(), ms: amount }))),
  lines: v.optional(v.tuple([amount, amount])),
  rule: v.optional(v.string()),
  startUp: v.optional(v.boolean()),
  running: v.optional(v.object(place)),
  cpuMs: v.optional(amount),
  runQueueMs: v.optional(amount),
  heap: v.optional(v.object({ usedBytes: amount, limitBytes: amount, growthBytesPerMin: orNull(v.number()) })),
  share: v.optional(amount),
  note: v.optional(v.string()),
  inFlight: v.optional(v.array(v.string())),
  traceId: v.optional(v.string()),
  spanId: v.optional(v.string()),
  traceFlags: v.optional(v.number()),
  gcMs: v.optional(amount),
  throttledMs: v.optional(amount),
  pool: v.optional(
    v.object({
      threads: orNull(amount),
      cores: amount,
      jobs: orNull(amount),
      moreThreadsWouldHelp: orNull(v.boolean()),
    }),
  ),
  excerpts: v.optional(v.array(v.object({ file: v.string(), firstLine: amount, lines: v.array(v.string()) }))),
  samples: v.fallback(v.optional(samples), undefined),
});

const window = v.object({
  type: v.literal('window'),
  ...origin,
  durationMs: amount,
  delay: v.object({
    ...v.entriesFromList(['count', 'minMs', 'meanMs', 'maxMs', 'stddevMs', 'p50Ms', 'p90Ms', 'p99Ms'], amount),
    buckets: v.array(v.tuple([amount, amount])),
  }),
  utilization: amount,
  poolWaitMs: orNull(amount),
  busiest: v.optional(v.array(v.object({ ...place, ms: amount }))),
});

const repeats = v.object({
  type: v.literal('repeats'),
  ...origin,
  of: v.string(),
  count: amount,
  totalMs: amount,
  maxMs: amount,
  runQueueMs: v.optional(amount),
  spanMs: v.optional(amount),
});

const listening = v.object({ type: v.literal('listening'), ...origin });
const lost = v.object({ type: v.literal('lost'), ...origin, count: amount, reason: v.string() });

const stack = v.array(v.object(place));
const pending = v.object({
  type: v.literal('pending'),
  ...origin,
  holders: v.array(
    v.object({
      kind: v.fallback(v.picklist(HOLDER_KINDS), 'handle'),
      detail: orNull(v.string()),
      count: amount,
      openedAt: orNull(v.object(place)),
      callback: orNull(v.object(place)),
    }),
  ),
  requests: v.array(v.object({ route: v.string(), count: amount, waitedMs: amount, stack })),
  awaits: v.array(v.object({ stack })),
});

const routes = v.object({ ...routesFields, ...origin });

const record = v.variant('type', [header, finding, window, repeats, listening, lost, pending, routes]);

export const RECORD_TYPES: string[] = record.options.map(({ entries }) => entries.type.literal);

/** The record that a parsed value holds, if it is one of ours. */
export function asRecord(value: unknown): RecordingRecord | undefined {
  const result = v.safeParse(record, value, { abortEarly: true });
  return result.success ? result.output : undefined;
}
