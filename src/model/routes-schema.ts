import * as v from 'valibot';
import { PART_KINDS, WAITED_ON } from './routes.ts';

const amount = v.pipe(v.number(), v.finite(), v.minValue(0));
/** Far above any latency, and low enough that every bucket has a finite one. */
const bucket = v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(1000));
const place = v.object({ file: v.string(), line: amount, function: v.string(), call: v.optional(v.string()) });
const kind = v.picklist(PART_KINDS);
const on = v.picklist(WAITED_ON);

const part = v.object({
  kind,
  ms: amount,
  behind: v.exactOptional(v.string()),
  on: v.exactOptional(on),
  peer: v.exactOptional(v.string()),
  untraced: v.exactOptional(v.boolean()),
  ...v.entriesFromList(['at', 'requests', 'times', 'estimatedMs', 'contendedMs'], v.exactOptional(amount)),
  lines: v.exactOptional(v.array(v.tuple([v.number(), amount]))),
});

const span = { fromMs: amount, ms: amount, at: v.nullable(place) };
const slowRequest = v.object({
  time: v.string(),
  ms: amount,
  stretches: v.array(
    v.object({ ...span, kind, behind: v.nullable(v.string()), on: v.nullable(on), estimated: v.boolean() }),
  ),
  loop: v.array(v.object({ ...span, by: v.nullable(v.string()) })),
});

/** The fields of a `routes` record, apart from those that every record has. */
export const routesFields = {
  type: v.literal('routes'),
  sampled: v.boolean(),
  places: v.array(place),
  routes: v.array(
    v.object({
      route: v.string(),
      latencies: v.array(v.tuple([bucket, amount])),
      streams: v.exactOptional(amount),
      bands: v.array(v.object({ band: bucket, count: amount, parts: v.array(part) })),
      slowest: v.exactOptional(v.array(slowRequest)),
    }),
  ),
};
