import type { Interval, Span, Stall } from '../messages.ts';
import type { Located } from './culprit.ts';
import { groupsOf } from './diagnosis.ts';

/** A share of a stall with one cause. `timed` is what the host knows of it, where callbacks are followed. */
export type Part = Interval & {
  ms: number;
  samples: Located[];
  timed: (Pick<Span, 'phase' | 'queue' | 'request' | 'steps'> & { shape: Span['shape'] | 'crowd' | 'rest' }) | null;
};

const CROWD_SIZE = 5;

/** Under load, several slow callbacks run before the next beat. Each one that is slow by itself gets its own finding. */
export function partsOf(stall: Stall, samples: Located[], thresholdMs: number, samplingMs: number): Part[] {
  const { from, to, followed } = stall;
  if (!followed)
    return stall.beforeLoop
      ? [{ from, to, ms: stall.ms, samples, timed: null }]
      : byCallback(stall, samples, thresholdMs, samplingMs);

  // At start-up, one ES module entry is one long microtask; only a chain is worth telling apart.
  const spans = followed.spans.filter(({ shape }) => !stall.beforeLoop || shape === 'chain');
  let unclaimed = samples;
  const parts = spans.map((span): Part => {
    const isInside = ({ at }: Located) => at >= span.from && at <= span.to;
    const own = unclaimed.filter(isInside);
    unclaimed = unclaimed.filter((sample) => !isInside(sample));
    return { from: span.from, to: span.to, ms: span.ms, samples: own, timed: span };
  });
  const restMs = spans.reduce((ms, span) => ms - span.ms, stall.ms);
  if (restMs < thresholdMs) return parts;
  const { crowd } = followed;
  const wasTimed = !stall.beforeLoop && crowd.ms > restMs / 2;
  const shape = crowd.count >= CROWD_SIZE ? 'crowd' : 'rest';
  return [
    ...parts,
    { from, to, ms: restMs, samples: unclaimed, timed: wasTimed ? { ...crowd, queue: null, shape } : null },
  ];
}

/** Without timings, callbacks are told apart by the outermost function of the application. */
function byCallback(stall: Stall, samples: Located[], thresholdMs: number, samplingMs: number): Part[] {
  let callback: unknown;
  // A sample with no such function, such as the collector's, goes with the one before.
  const groups = groupsOf(
    samples,
    ({ sources }) => (callback = sources.find(({ ownership }) => ownership === 'application') ?? callback),
  );
  const msOf = (group: Located[]) => (stall.ms * group.length) / samples.length;
  const others = groups.slice(1).filter((group) => msOf(group) >= thresholdMs + samplingMs);
  const apart = new Set(others.flat());
  const main = {
    ...stall,
    ms: stall.ms - (apart.size ? msOf([...apart]) : 0),
    samples: samples.filter((sample) => !apart.has(sample)),
    timed: null,
  };
  const spanOf = (group: Located[]) => ({
    from: (group[0] as Located).at,
    to: (group.at(-1) as Located).at + samplingMs,
  });
  return [main, ...others.map((group) => ({ ...spanOf(group), ms: msOf(group), samples: group, timed: null }))];
}
