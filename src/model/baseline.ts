import type { Cause } from './causes.ts';
import type { Place } from './finding.ts';
import { packageOf } from './format.ts';

/** Stalls vary from run to run, so only a change by this factor counts. */
const CHANGE_FACTOR = 1.5;

export type Change = 'fixed' | 'new' | 'better' | 'worse' | 'same';

/** `cause` is the baseline's own when it is fixed. */
export type Comparison = { change: Change; cause: Cause; before: Cause | null };

const placeOf = ({ worst }: Cause) => worst.caller ?? worst.culprit;
const segments = (place: Place | null) => place?.file.split(/[\\/]/).reverse() ?? [];

/** What stays the same when lines move and the checkout is somewhere else. */
function identity(cause: Cause): string {
  const { kind, launcher, phase } = cause.worst;
  const place = placeOf(cause);
  // One stall can read as `gc` in one run and as `block` in the next.
  const family = kind === 'gc' && place ? 'block' : kind;
  return [family, launcher, phase === 'main', place && packageOf(place.file), segments(place)[0], place?.function].join(
    '|',
  );
}

/** Lower is likelier to be the same code: a longer common path ending first, then the nearer line. */
function distance(a: Cause, b: Cause): number {
  const [own, other] = [segments(placeOf(a)), segments(placeOf(b))];
  const differsAt = own.findIndex((segment, index) => segment !== other[index]);
  const sharedSegments = differsAt < 0 ? own.length : differsAt;
  return Math.abs((placeOf(a)?.line ?? 0) - (placeOf(b)?.line ?? 0)) - sharedSegments * 1e6;
}

/** By the mean stall, which does not grow with the length of a run. */
function changeOf(cause: Cause, before: Cause): Change {
  const ratio = cause.totalMs / cause.count / (before.totalMs / before.count);
  if (ratio > CHANGE_FACTOR) return 'worse';
  return ratio < 1 / CHANGE_FACTOR ? 'better' : 'same';
}

/** The current causes in their order, then those that only the baseline has. */
export function compareCauses(current: readonly Cause[], baseline: readonly Cause[]): Comparison[] {
  const candidates = new Map<string, Cause[]>();
  for (const before of baseline)
    candidates.set(identity(before), [...(candidates.get(identity(before)) ?? []), before]);
  const pairs = current.flatMap((cause) =>
    (candidates.get(identity(cause)) ?? []).map((before) => ({ cause, before, distance: distance(cause, before) })),
  );
  const matches = new Map<Cause, Cause>();
  const matched = new Set<Cause>();
  for (const { cause, before } of pairs.sort((a, b) => a.distance - b.distance)) {
    if (matches.has(cause) || matched.has(before)) continue;
    matches.set(cause, before);
    matched.add(before);
  }
  return [
    ...current.map((cause): Comparison => {
      const before = matches.get(cause) ?? null;
      return { change: before ? changeOf(cause, before) : 'new', cause, before };
    }),
    ...baseline
      .filter((before) => !matched.has(before))
      .map((before): Comparison => ({ change: 'fixed', cause: before, before })),
  ];
}
