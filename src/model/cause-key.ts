import type { Finding, Place } from './finding.ts';
import { packageOf } from './format.ts';
import { scopeOf } from './scope.ts';

/** These are causes even with no line and no package. */
const NAMES_ITSELF = /^(?:gc|module-loading|monitor)$/;

/** The line that a stall is charged to: the application's, wherever one is known. */
export const causePlace = ({ caller, culprit }: Pick<Finding, 'caller' | 'culprit'>): Place | null => caller ?? culprit;

/** The package that the application called, or else the one that took the time. */
export const causePackage = (finding: Finding): string | null =>
  finding.package ?? packageOf(finding.culprit?.file ?? '');

/** The application's line, if the stall has one. */
export function ownPlace(finding: Pick<Finding, 'caller' | 'culprit'>): Place | null {
  const place = causePlace(finding);
  return place && !packageOf(place.file) ? place : null;
}

/** A block, a chain and a collection on one line are one problem, which the samples show now one way and now another. */
export function familyOf(finding: Finding): string {
  const kind = finding.kind === 'pool' || finding.kind === 'paused' ? finding.kind : 'loop';
  return `${kind}|${scopeOf(finding)}`;
}

/** Tells apart the functions on one minified line. Short names are a minifier's, and repeat. */
export const positionInLine = ({ column, function: name }: Place): string =>
  column === undefined ? '' : /^\w{3,}/.test(name) ? name : `${column}`;

/** A line with no more than this share of its stall can lose to another line in the next. */
const CONTESTED_SHARE = 0.85;

const baseName = ({ file }: Place) => file.split(/[\\/]/).at(-1);
const ranIn = (place: Place | null, { stack, samples }: Finding) =>
  place !== null &&
  [...stack, ...(samples?.frames ?? [])].some(
    (frame) => frame.function === place.function && baseName(frame) === baseName(place),
  );

/** Whether two stalls are the same work, split so evenly among its lines that the samples favoured a different one in each. */
export const isSameWork = (a: Finding, b: Finding): boolean =>
  familyOf(a) === familyOf(b) &&
  a.route === b.route &&
  [a, b].every(({ share = 1 }) => share <= CONTESTED_SHARE) &&
  ranIn(ownPlace(a), b) &&
  ranIn(ownPlace(b), a);

/**
 * A cause's identity, in summaries, pages, metrics and caps alike: the application's line. Without one it is the
 * package, as samples fall all over a package's lines.
 */
export function causeKey(finding: Finding): string {
  const place = ownPlace(finding);
  const where = place
    ? `${place.file}:${place.line}:${positionInLine(place)}`
    : (causePackage(finding) ?? (NAMES_ITSELF.test(finding.activity) ? finding.activity : ''));
  return `${familyOf(finding)}|${where}`;
}
