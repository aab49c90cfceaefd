import { type Cause, causeOf, OTHER, otherCause } from '../../model/causes.ts';
import type { Activity, Finding, FindingKind, Samples } from '../../model/finding.ts';
import { type Scope, scopeOf } from '../../model/scope.ts';
import type { CountedStalls, PackedFinding, StallsData } from './data.ts';

/** `rank` is its cause's place on the unfiltered page. */
export type RankedStall = Finding & Pick<PackedFinding, 'thread' | 'startMs' | 'packedSamples'> & { rank: number };
export type RankedCause = Cause & { rank: number };
export type CauseSection = { title: string | null; causes: RankedCause[] };
/** The stalls that a filter lets through, and their causes. */
export type Selection = { stalls: RankedStall[]; repeats: CountedStalls[]; groups: CauseSection[] };
export type StallsView = StallsData & Selection;
export type Filter = { kind: FindingKind | undefined; route: string | undefined };

const TITLES: [Scope, string | null][] = [
  ['runtime', null],
  ['startup', 'Start-up and launchers'],
  ['expected', 'Expected or ignored'],
  ['suspended', 'Suspended: no code is to blame'],
];
/** V8 runs these built-ins with no frame of their own. */
const FRAMELESS = new Set<Activity>(['json', 'sort', 'clone', 'native']);

/** The causes among `stalls`, most time lost first, with those that delay no request listed apart. */
function groupCauses(stalls: RankedStall[], repeats: CountedStalls[], keys: string[]): CauseSection[] {
  const repeatsOf = Map.groupBy(repeats, ({ of }) => of);
  const others = repeatsOf.get('');
  const causes = [...Map.groupBy(stalls, ({ rank }) => rank)]
    .map(([rank, own]): RankedCause => ({ ...causeOf(keys[rank - 1]!, own, repeatsOf), rank }))
    .concat(others ? { ...otherCause(others), rank: keys.indexOf(OTHER) + 1 } : [])
    .sort((a, b) => b.totalMs - a.totalMs);
  return TITLES.map(([scope, title]) => ({
    title,
    causes: causes.filter(({ worst }) => scopeOf(worst) === scope),
  })).filter((group) => group.causes.length > 0);
}

export function select(report: StallsView, { kind, route }: Filter): Selection {
  if (!kind && !route) return report;
  const stalls = report.stalls.filter((stall) => (!kind || stall.kind === kind) && (!route || stall.route === route));
  const ids = new Set(stalls.map(({ id }) => id));
  const repeats = report.repeats.filter(({ of }) => ids.has(of));
  return { stalls, repeats, groups: groupCauses(stalls, repeats, report.causeKeys) };
}

export function unpackReport(data: StallsData): StallsView {
  const place = (index: number | null) => (index === null ? null : data.places[index]!);
  const stacks = data.stacks.map((stack) => stack.map((index) => data.places[index]!));
  const stalls = data.findings.map(
    (finding): RankedStall => ({
      ...finding,
      culprit: place(finding.culprit),
      caller: place(finding.caller),
      stack: stacks[finding.stack]!,
      advice: data.advice[finding.advice]!,
      rank: finding.cause + 1,
    }),
  );
  return { ...data, stalls, groups: groupCauses(stalls, data.repeats, data.causeKeys) };
}

/** A stall's samples. A built-in that has no frame gets one, which takes the own time of the function that called it. */
export function samplesOf(
  { packedSamples, native, activity, culprit }: RankedStall,
  report: StallsView,
): Samples | undefined {
  if (!packedSamples?.ticks.length) return undefined;
  const { intervalMs, places, parents, ticks } = packedSamples;
  const frames = places.map((place, index) => ({ ...report.places[place]!, parent: parents[index]! }));
  const name = native?.split('.').at(-1);
  if (!native || !FRAMELESS.has(activity) || frames.some((frame) => frame.function === name))
    return { intervalMs, frames, ticks };
  const builtInUnder = new Map<number, number>();
  for (const tick of new Set(ticks)) {
    if (frames[tick]?.file === culprit?.file && frames[tick]?.function === culprit?.function)
      builtInUnder.set(tick, frames.push({ file: '', line: 0, function: native, parent: tick }) - 1);
  }
  return { intervalMs, frames, ticks: ticks.map((tick) => builtInUnder.get(tick) ?? tick) };
}
