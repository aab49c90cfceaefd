import type { Interval, Span, Stall } from '../messages.ts';
import { byWeight, isApplication, type Located, shareOf } from './samples.ts';

/** A share of a stall with one cause. `timed` is what the host knows of it, where callbacks are followed. */
export type StallStretch = Interval & {
  ms: number;
  samples: Located[];
  timed:
    | (Pick<Span, 'phase' | 'queue' | 'request' | 'steps' | 'askedAt'> & { shape: Span['shape'] | 'many' | 'rest' })
    | null;
};

const MANY_CALLBACKS = 5;
/** Samples leave it uncertain by about this much how long a callback ran. */
const SAMPLING_MARGIN_MS = 20;

/** Under load, several slow callbacks run before the next beat. Each one that is slow by itself is judged by itself. */
export function stretchesOf(stall: Stall, samples: Located[], thresholdMs: number): StallStretch[] {
  const { from, to, followed } = stall;
  if (!followed)
    return stall.beforeLoop
      ? [{ from, to, ms: stall.ms, samples, timed: null }]
      : byCallback(stall, samples, thresholdMs);

  // At start-up, one ES module entry is one long microtask; only a chain is worth telling apart.
  const spans = followed.spans.filter(({ shape }) => !stall.beforeLoop || shape === 'chain');
  let unclaimed = samples;
  const stretches = spans.map((span): StallStretch => {
    const isInside = ({ at }: Located) => at >= span.from && at <= span.to;
    const own = unclaimed.filter(isInside);
    unclaimed = unclaimed.filter((sample) => !isInside(sample));
    return { from: span.from, to: span.to, ms: span.ms, samples: own, timed: span };
  });
  const restMs = spans.reduce((ms, span) => ms - span.ms, stall.ms);
  if (restMs < thresholdMs && !unclaimed.some(({ state }) => state === 'code')) return stretches;
  const { shortCallbacks } = followed;
  const wasTimed = !stall.beforeLoop && shortCallbacks.ms > restMs / 2;
  const shape = shortCallbacks.count >= MANY_CALLBACKS ? 'many' : 'rest';
  const timed = wasTimed ? ({ ...shortCallbacks, queue: null, shape } as const) : null;
  return [...stretches, { from, to, ms: Math.max(0, restMs), samples: unclaimed, timed }];
}

/** Without timings, callbacks are told apart by the outermost function of the application. */
function byCallback(stall: Stall, samples: Located[], thresholdMs: number): StallStretch[] {
  // Where packages do most of the work, the application's functions are their callbacks and not the loop's.
  const inApplication = samples.filter(({ sources }) => sources.some(isApplication));
  const isApplications =
    shareOf(
      inApplication,
      samples.filter(({ state }) => state === 'code'),
    ) > 0.5;
  let callback: unknown;
  // A sample with no such function, such as the collector's, goes with the one before.
  const groups = byWeight(samples, ({ sources }) => (callback = sources.find(isApplication) ?? callback));
  const msOf = (group: Located[]) => stall.ms * shareOf(group, samples);
  const others = groups
    .slice(1)
    .filter((group) => isApplications && msOf(group) >= thresholdMs + SAMPLING_MARGIN_MS)
    .filter((group) => group.filter(({ sources }) => sources.some(isApplication)).length >= 2);
  const apart = new Set(others.flat());
  const main = {
    from: stall.from,
    to: stall.to,
    ms: stall.ms - msOf([...apart]),
    samples: samples.filter((sample) => !apart.has(sample)),
    timed: null,
  };
  const intervalOf = (group: Located[]) => ({ from: (group[0] as Located).at, to: (group.at(-1) as Located).at });
  return [main, ...others.map((group) => ({ ...intervalOf(group), ms: msOf(group), samples: group, timed: null }))];
}
