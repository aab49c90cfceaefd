// One cause can come under several keys. This joins the keys that the whole recording shows to be the same.
import { causeKey, causePackage, familyOf, isSameWork, ownPlace, positionInLine } from './cause-key.ts';
import type { Finding, Place } from './finding.ts';
import { shortPath } from './format.ts';

/** `own` are the findings that name the cause's line, and `joined` those that came under another key. */
export type FindingGroup = { key: string; own: Finding[]; joined: Finding[] };
type Placed = FindingGroup & { first: Finding; place: Place; inProject: string };

const MAX_RIVALS = 50;
/** A driver and the ORM above it can stall apart, so that neither is among the other's parts. */
const ANY_DATABASE = 'any database';

const readsRows = ({ rule }: Finding) => rule?.endsWith('-rows') === true;

const totalMs = ({ own }: FindingGroup) => own.reduce((total, { durationMs }) => total + durationMs, 0);
const segmentsOf = (file: string) => file.split(/[\\/]/);

function pushTo<Key, Value>(map: Map<Key, Value[]>, key: Key, value: Value): void {
  if (!map.get(key)?.push(value)) map.set(key, [value]);
}

function join(group: FindingGroup, findings: readonly Finding[]): void {
  for (const finding of findings) group.joined.push(finding);
}

/** Whether two paths differ in one folder that is named like a release: by a number, a date or a hash. */
function differByRelease(a: string, b: string): boolean {
  const [own, other] = [segmentsOf(a), segmentsOf(b)];
  const differing = own.flatMap((segment, index) => (segment === other[index] ? [] : index));
  const [at = -1] = differing;
  const isRelease = (segments: string[]) =>
    /^(?:releases?|deploy\w*|revisions|builds)$/.test(segments[at - 1] ?? '') ||
    /\d{3}|\d\.\d/.test(segments[at] ?? '');
  return (
    own.length === other.length && differing.length === 1 && at < own.length - 1 && isRelease(own) && isRelease(other)
  );
}

function isSameCode(known: Placed, fresh: Placed): boolean {
  const [a, b] = [known.place, fresh.place];
  const within = ({ lines }: Finding, { line }: Place) => lines !== undefined && line >= lines[0] && line <= lines[1];
  if (a.file === b.file) return within(fresh.first, a);
  const isSameFile = known.inProject === fresh.inProject || differByRelease(a.file, b.file);
  const isSameCall =
    known.first.call !== undefined && known.first.call === fresh.first.call && a.function !== '(anonymous)';
  return isSameFile && (a.line === b.line || isSameCall);
}

/** Joins the lines of one loop, a function whose line was not known with its one known line, and copies of a file. */
function joinLines(groups: Placed[]): Placed[] {
  const byFunction = new Map<string, Placed[]>();
  const isVague = ({ first, place }: Placed) => Number(first.lines?.[0] === place.line);
  for (const group of groups.sort((a, b) => isVague(a) - isVague(b))) {
    const { first, place } = group;
    const key = [familyOf(first), segmentsOf(place.file).at(-1), place.function, positionInLine(place)].join('|');
    const [only, another] = byFunction.get(key)?.filter((known) => isSameCode(known, group)) ?? [];
    if (only && !another) join(only, group.own);
    else pushTo(byFunction, key, group);
  }
  return joinContested([...byFunction.values()].flat().sort((a, b) => totalMs(b) - totalMs(a)));
}

/** Joins lines that take turns at being the busiest of one piece of work. */
function joinContested(groups: Placed[]): Placed[] {
  const kept: Placed[] = [];
  for (const group of groups) {
    const larger = kept.slice(0, MAX_RIVALS).find(({ first }) => isSameWork(first, group.first));
    if (larger) join(larger, [...group.own, ...group.joined]);
    else kept.push(group);
  }
  return kept;
}

/** The packages that took a real part of a stall, so not a helper that one sample happened to fall in. */
function packagesIn(finding: Finding): string[] {
  const parts = finding.parts?.filter(({ name, ms }) => !/^Node$| /.test(name) && ms >= finding.durationMs / 10) ?? [];
  return [causePackage(finding) ?? [], ...parts.map(({ name }) => name)].flat();
}

/** `routes` are those that a line has stalled on, or may have. */
type Profile = { group: FindingGroup; routes: Set<string>; rules: Set<string | undefined> };

/**
 * A stall that came before callbacks were followed has a package and no line. It belongs to the one line that is known
 * to stall in that package, on that route. Where several lines do, it stays apart.
 */
function lineFor(finding: Finding, byPackage: Map<string, Profile[]>): FindingGroup | undefined {
  const route = finding.route ?? (finding.inFlight?.length === 1 ? finding.inFlight[0] : undefined);
  const known = (name: string | null) => byPackage.get(`${familyOf(finding)}|${name}`);
  const candidates = (
    known(causePackage(finding)) ??
    (readsRows(finding) ? known(ANY_DATABASE) : undefined) ??
    []
  ).filter(({ routes }) => !finding.route || routes.has(finding.route));
  const narrowed = [
    candidates,
    candidates.filter(({ routes }) => route !== undefined && routes.has(route)),
    candidates.filter(({ rules }) => rules.has(finding.rule)),
  ];
  return narrowed.find(({ length }) => length === 1)?.[0]?.group;
}

function profilesByPackage(groups: readonly FindingGroup[]): Map<string, Profile[]> {
  const byPackage = new Map<string, Profile[]>();
  for (const group of groups) {
    const findings = [...group.own, ...group.joined];
    const profile = {
      group,
      routes: new Set(findings.flatMap(({ route, inFlight = [] }) => route ?? inFlight)),
      rules: new Set(findings.map(({ rule }) => rule)),
    };
    const names = findings.flatMap((finding) => [
      ...packagesIn(finding),
      ...(finding.parts ?? []).map(({ name }) => name),
    ]);
    if (findings.some(readsRows)) names.push(ANY_DATABASE);
    for (const name of new Set(names)) pushTo(byPackage, `${familyOf(findings[0] as Finding)}|${name}`, profile);
  }
  return byPackage;
}

/** Packages that stall together with no line of the application, as a driver and an ORM do, are one cause. */
function joinPackages(groups: FindingGroup[]): FindingGroup[] {
  const kept: FindingGroup[] = [];
  const byPackage = new Map<string, FindingGroup>();
  for (const group of groups) {
    const first = group.own[0] as Finding;
    const keyOf = (name: string | null) => `${familyOf(first)}|${name}`;
    const larger = byPackage.get(keyOf(causePackage(first)));
    if (larger) join(larger, group.own);
    else kept.push(group);
    if (larger || !causePackage(first)) continue;
    for (const name of group.own.flatMap(packagesIn))
      if (!byPackage.has(keyOf(name))) byPackage.set(keyOf(name), group);
  }
  return kept;
}

export function groupFindings(
  findings: readonly Finding[],
  cwdOf: (finding: Finding) => string | undefined,
): FindingGroup[] {
  const byKey = new Map<string, Finding[]>();
  for (const finding of findings) pushTo(byKey, causeKey(finding), finding);
  const groups = [...byKey]
    .map(([key, own]) => ({ group: { key, own, joined: [] } as FindingGroup, first: own[0] as Finding }))
    .map((each) => ({ ...each, ms: totalMs(each.group), place: ownPlace(each.first) }))
    .sort((a, b) => b.ms - a.ms);
  const placed = joinLines(
    groups.flatMap(({ group, first, place }) =>
      place ? { ...group, first, place, inProject: shortPath(place.file, cwdOf(first)) } : [],
    ),
  );
  const byPackage = profilesByPackage(placed);
  const unplaced = groups.flatMap(({ group, place }) => {
    if (place) return [];
    const own = group.own.filter((finding) => !lineFor(finding, byPackage)?.joined.push(finding));
    return own.length > 0 ? { ...group, own } : [];
  });
  return [...placed, ...joinPackages(unplaced)];
}
