import { addUp, type Cause, causePackage, causePlace, type Tally, tallyOfFinding } from './causes.ts';
import { familyOf, isSameWork, ownPlace } from './cause-key.ts';
import type { Finding, Place } from './finding.ts';
import { formatMs, packageOf, plural } from './format.ts';
import type { Summary } from './summary.ts';

/** Time varies from run to run, so only a change by this factor counts. A cause with few stalls gets a little more. */
const CHANGE_FACTOR = 1.5;
const FEW_STALLS_FACTOR = 0.3;
/** A stall this close to the threshold is reported in one run and not in the next. */
const NEAR_THRESHOLD = 1.5;
const NEAR_THRESHOLD_FACTOR = 4;
/** A new cause has to pass the threshold by this factor, or stall several times, to be more than chance. */
const MARGINAL = 1.25;
/** With no line and no package, as for a lone collection, a stall has to be this long to be the code's doing. */
const MARGINAL_UNNAMED = 4;
const MIN_MARGINAL_STALLS = 4;

/** `marginal` is new, but so short and rare that chance can have put it over the threshold. */
export type Change = 'fixed' | 'new' | 'marginal' | 'better' | 'worse' | 'same';

/** `cause` is the baseline's own when it is fixed. `reason` gives the figures behind a change. */
export type Comparison = {
  change: Change;
  cause: Cause;
  before: Cause | null;
  reason: string | null;
  /** The same, for the cause's stalls on each route alone. */
  routes?: { route: string; change: Change; before: Tally | null }[];
};

export const isRegression = ({ change }: Pick<Comparison, 'change'>): boolean => change === 'new' || change === 'worse';

/** A run's causes, with what makes its counts comparable to another's. */
export type ComparedRun = Pick<Summary, 'causes' | 'suspensions' | 'thresholdMs' | 'watchedMs'>;

const segments = (place: Place | null) => place?.file.split(/[\\/]/).reverse() ?? [];
const routesOf = ({ routes }: Cause) => routes.flatMap(({ route }) => route ?? []);
const packagesOf = ({ findings, parts }: Cause) => [...findings.map(causePackage), ...parts.map(({ name }) => name)];

/** What stays the same when lines move and the checkout is somewhere else. */
function identity({ worst }: Cause): string {
  const place = ownPlace(worst);
  return [familyOf(worst), worst.launcher, segments(place)[0], place?.function].join('|');
}

function lineText(finding: Finding): string | undefined {
  const place = ownPlace(finding);
  const excerpt = finding.excerpts?.findLast(({ file }) => file === place?.file);
  return place && excerpt ? excerpt.lines[place.line - excerpt.firstLine]?.trim() : undefined;
}

function sharesPackage(a: Cause, b: Cause): boolean {
  const [own, other] = [causePackage(a.worst), causePackage(b.worst)];
  return (
    own === other || (own !== null && packagesOf(b).includes(own)) || (other !== null && packagesOf(a).includes(other))
  );
}

/** A route that is unknown on either side tells nothing apart. */
function sharesRoute(a: Cause, b: Cause): boolean {
  const [own, other] = [routesOf(a), routesOf(b)];
  return own.length === 0 || other.length === 0 || own.some((route) => other.includes(route));
}

/** Lower is likelier to be the same code: a longer common path ending, then the same text, then the nearer line. */
function distance(a: Cause, b: Cause): number {
  const [here, there] = [ownPlace(a.worst), ownPlace(b.worst)];
  const [own, other] = [segments(here), segments(there)];
  const differsAt = own.findIndex((segment, index) => segment !== other[index]);
  const sharedSegments = differsAt < 0 ? own.length : differsAt;
  const readsAlike = lineText(a.worst) === lineText(b.worst) && a.worst.call === b.worst.call;
  return Math.abs((here?.line ?? 0) - (there?.line ?? 0)) - Number(readsAlike) * 1e6 - sharedSegments * 1e7;
}

function matchCauses(current: readonly Cause[], baseline: readonly Cause[]): Map<Cause, Cause> {
  const candidates = new Map<string, Cause[]>();
  for (const before of baseline)
    if (!candidates.get(identity(before))?.push(before)) candidates.set(identity(before), [before]);
  const pairs = current.flatMap((cause) =>
    (candidates.get(identity(cause)) ?? [])
      .filter((before) => sharesPackage(cause, before) && sharesRoute(cause, before))
      .map((before) => ({ cause, before, distance: distance(cause, before) })),
  );
  const matches = new Map<Cause, Cause>();
  const matched = new Set<Cause>();
  const match = (cause: Cause, before: Cause) => {
    if (matches.has(cause) || matched.has(before)) return;
    matches.set(cause, before);
    matched.add(before);
  };
  for (const { cause, before } of pairs.sort((a, b) => a.distance - b.distance)) match(cause, before);
  // In production a cause that stalled once has no line yet, and is known only by its package.
  const unmatched = baseline.filter((before) => !matched.has(before) && causePackage(before.worst));
  for (const cause of current.filter((each) => !matches.has(each))) {
    const isSame = (before: Cause) =>
      !(ownPlace(cause.worst) && ownPlace(before.worst)) &&
      familyOf(cause.worst) === familyOf(before.worst) &&
      sharesPackage(cause, before) &&
      sharesRoute(cause, before);
    for (const before of unmatched.filter(isSame)) match(cause, before);
  }
  for (const cause of current.filter((each) => !matches.has(each)))
    for (const before of baseline) if (isSameWork(cause.worst, before.worst)) match(cause, before);
  return matches;
}

const meanOwnMs = ({ ownMs, count }: Tally) => ownMs / count;
const figures = (tally: Tally) => `${plural(Math.round(tally.count), 'stall')} for ${formatMs(tally.ownMs)}`;

function isMarginal(tally: Tally & Partial<Cause>, thresholdMs: number): boolean {
  const longestOwnMs = tally.maxMs * (tally.ownMs / tally.totalMs);
  const isUnnamed = tally.worst && !causePlace(tally.worst);
  return longestOwnMs < thresholdMs * (isUnnamed ? MARGINAL_UNNAMED : MARGINAL) && tally.count < MIN_MARGINAL_STALLS;
}

/** Whether the code took clearly more time than `before`, by stalling more often or for longer. */
function exceeds(now: Tally, before: Tally, lengthRatio: number, thresholdMs: number): boolean {
  const factor = CHANGE_FACTOR + FEW_STALLS_FACTOR / Math.min(now.count, before.count);
  const inTotal = meanOwnMs(before) < thresholdMs * NEAR_THRESHOLD ? NEAR_THRESHOLD_FACTOR : factor;
  const isLonger = meanOwnMs(now) > meanOwnMs(before) * factor && now.maxMs > before.maxMs * CHANGE_FACTOR;
  // One stall more or fewer, at the edge of a run, is chance.
  const allowedMs = Math.max(before.ownMs * lengthRatio * inTotal, before.ownMs + meanOwnMs(before) * NEAR_THRESHOLD);
  return isLonger || now.ownMs > allowedMs;
}

function onNewRoutes(cause: Cause, before: Cause): (Tally & { route: string }) | null {
  const known = routesOf(before);
  const fresh = cause.routes.filter(({ route }) => route !== null && known.length > 0 && !known.includes(route));
  const sum = { route: fresh[0]?.route ?? '', count: 0, totalMs: 0, ownMs: 0, maxMs: 0 };
  for (const tally of fresh) addUp(sum, tally);
  // The baseline's stalls with no route may have been on these.
  const unknown = before.routes.find(({ route }) => route === null)?.count ?? 0;
  return sum.count > Math.min(1, unknown) ? sum : null;
}

/**
 * Work that runs in slices of time, as bcryptjs does, gets less done in each on a crowded machine, and then has no
 * stall of its own there. The baseline is credited with that work, or a quiet run would look worse than it.
 */
function withCrowdedWork(before: Tally | null, cause: Cause, { causes, suspensions }: ComparedRun): Tally | null {
  const place = ownPlace(cause.worst);
  const packages = packagesOf(cause);
  // Where the baseline has another cause in that function or package, the work there was that cause's.
  const others = before ? [] : causes;
  const isFunctionTaken = others.some((other) => identity(other) === identity(cause));
  const isPackageTaken = causePackage(cause.worst) && others.some((other) => sharesPackage(cause, other));
  const isHere = ({ running }: Finding) => {
    if (!running || isFunctionTaken) return false;
    const name = packageOf(running.file);
    if (name) return packages.includes(name) && !isPackageTaken;
    return running.function === place?.function && segments(running)[0] === segments(place)[0];
  };
  const crowded = suspensions.flatMap(({ findings }) => findings.filter(isHere));
  if (crowded.length === 0) return before;
  const sum = { count: 0, totalMs: 0, ownMs: 0, maxMs: 0 };
  for (const tally of [...(before ? [before] : []), ...crowded.map(tallyOfFinding)]) addUp(sum, tally);
  return sum;
}

const freeMs = ({ watchedMs, causes }: ComparedRun) => causes.reduce((ms, cause) => ms - cause.totalMs, watchedMs);

/** The current causes in their order, then those that only the baseline has. */
export function compareRuns(current: ComparedRun, baseline: ComparedRun): Comparison[] {
  const thresholdMs = Math.max(current.thresholdMs, baseline.thresholdMs);
  // A run that lasts much longer may stall more often. Its stalls are left out of its length, or they would excuse themselves.
  const ratio = Math.max(freeMs(current), 1000) / Math.max(freeMs(baseline), 1000);
  const longer = (by: number) => (baseline.watchedMs > 0 && by > CHANGE_FACTOR ? by : 1);
  const matches = matchCauses(current.causes, baseline.causes);
  const changeOf = (now: Tally, before: Tally | null): Change => {
    if (!before) return isMarginal(now, thresholdMs) ? 'marginal' : 'new';
    if (exceeds(now, before, longer(ratio), thresholdMs)) return 'worse';
    return exceeds(before, now, longer(1 / ratio), thresholdMs) ? 'better' : 'same';
  };
  const compare = (cause: Cause): Comparison => {
    const before = matches.get(cause) ?? null;
    const routes = cause.routes.flatMap(({ route, ...now }) => {
      const earlier = before?.routes.find((other) => other.route === route) ?? null;
      return route === null ? [] : { route, change: changeOf(now, earlier), before: earlier };
    });
    const fresh = before && onNewRoutes(cause, before);
    if (fresh && !isMarginal(fresh, thresholdMs))
      return { change: 'worse', cause, before, routes, reason: `now also on ${fresh.route}, with ${figures(fresh)}` };
    const plain = changeOf(cause, before);
    const isExcused =
      isRegression({ change: plain }) &&
      !isRegression({ change: changeOf(cause, withCrowdedWork(before, cause, baseline)) });
    const change = isExcused ? 'same' : plain;
    const reason = before && change !== 'same' ? `${figures(cause)}, against ${figures(before)}` : null;
    return { change, cause, before, routes, reason };
  };
  const matched = new Set(matches.values());
  return [
    ...current.causes.map(compare),
    ...baseline.causes
      .filter((before) => !matched.has(before))
      .map((before): Comparison => ({ change: 'fixed', cause: before, before, reason: null })),
  ];
}
