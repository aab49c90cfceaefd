import type { Place } from '../../model/finding.ts';
import type { SlowRequest, Stretch } from '../../model/routes.ts';
import { isoTime } from '../clock.ts';
import { rounded } from './bands.ts';
import type { Lines } from './lines.ts';
import type { Hold } from './pieces.ts';
import type { Described } from './requests-in-batch.ts';

const MAX_STRETCHES = 40;
const MAX_HOLDS = 40;

const plain = (place: Place | null) => place && { file: place.file, line: place.line, function: place.function };

/** One request from start to end, and who else held the loop meanwhile. */
export function waterfallOf({ path, pieces }: Described, holds: Hold[], lines: Lines): SlowRequest {
  const { arrivedAt, endedAt } = path;
  const shortestMs = (endedAt - arrivedAt) / MAX_STRETCHES;
  const all = pieces.map(
    ({ kind, from, to, behind, whole, estimated, wait }): Stretch => ({
      kind,
      fromMs: from - arrivedAt,
      ms: to - from,
      at: plain(wait ? lines.ofOrigin(wait.origin) : whole && lines.mainLine(whole)),
      behind,
      on: wait?.on ?? null,
      estimated,
    }),
  );
  const longest = holds.filter(({ isOwn }) => !isOwn).sort((a, b) => b.to - b.from - (a.to - a.from));
  return {
    time: isoTime(arrivedAt),
    ms: rounded(endedAt - arrivedAt),
    stretches: (all.length > MAX_STRETCHES ? coarsened(all, shortestMs) : all).map((stretch) => ({
      ...stretch,
      fromMs: rounded(Math.max(0, stretch.fromMs)),
      ms: rounded(stretch.ms),
    })),
    loop: longest
      .slice(0, MAX_HOLDS)
      .filter(({ from, to }) => to - from >= shortestMs / 4)
      .sort((a, b) => a.from - b.from)
      .map(({ from, to, by, whole }) => ({
        fromMs: rounded(from - arrivedAt),
        ms: rounded(to - from),
        by,
        at: plain(lines.mainLine(whole)),
      })),
  };
}

/** Joins runs of stretches that are too short to draw. Each run becomes one stretch for each thing that it did. */
function coarsened(stretches: Stretch[], shortestMs: number): Stretch[] {
  const runs: Stretch[][] = [];
  let runMs = Number.POSITIVE_INFINITY;
  for (const stretch of stretches) {
    if (runMs >= shortestMs) {
      runs.push([]);
      runMs = 0;
    }
    runs.at(-1)?.push(stretch);
    runMs += stretch.ms;
  }
  return runs.flatMap((run) => {
    const joined = new Map<string, Stretch>();
    for (const stretch of run.toSorted((a, b) => b.ms - a.ms)) {
      const { kind, behind, on, at, estimated } = stretch;
      const key = `${kind} ${behind} ${on} ${estimated} ${kind === 'waiting' && at?.line}`;
      const known = joined.get(key);
      joined.set(key, { ...(known ?? stretch), at: known?.at ?? at, ms: (known?.ms ?? 0) + stretch.ms });
    }
    let fromMs = (run[0] as Stretch).fromMs;
    return [...joined.values()].map((stretch) => ({ ...stretch, fromMs: (fromMs += stretch.ms) - stretch.ms }));
  });
}
