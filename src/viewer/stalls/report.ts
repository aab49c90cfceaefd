import type { Cause } from '../../model/causes.ts';
import type { Finding, FindingKind, Samples } from '../../model/finding.ts';
import { summarize } from '../../model/summary.ts';
import type { PackedFinding, StallsData } from './data.ts';

/** `rank` is its cause's place on the unfiltered page. */
export type Stall = Finding & Pick<PackedFinding, 'thread' | 'startMs' | 'packedSamples'> & { rank: number };
export type RankedCause = Cause & { worst: Stall };
export type Group = { title: string | null; causes: RankedCause[] };
export type Report = StallsData & { stalls: Stall[]; groups: Group[] };
export type Filter = { kind: FindingKind | undefined; route: string | undefined };

/** The causes among `stalls`, most time lost first, with those that delay no request listed apart. */
export function groupCauses(stalls: Stall[], repeats: StallsData['repeats']): Group[] {
  const summary = summarize({ headers: [], windows: [], findings: stalls, repeats, lost: [], pending: [] });
  const groups = [
    { title: null, causes: summary.causes },
    { title: 'Start-up and launchers', causes: summary.apart },
    { title: 'Expected or ignored', causes: summary.expected },
    { title: 'Suspended: no code is to blame', causes: summary.suspensions },
  ];
  return groups.filter(({ causes }) => causes.length > 0) as Group[];
}

export function unpackReport(data: StallsData): Report {
  const place = (index: number | null) => (index === null ? null : data.places[index]!);
  const stacks = data.stacks.map((stack) => stack.map((index) => data.places[index]!));
  const stalls = data.findings.map(
    (finding): Stall => ({
      ...finding,
      culprit: place(finding.culprit),
      caller: place(finding.caller),
      stack: stacks[finding.stack]!,
      advice: data.advice[finding.advice]!,
      rank: 0,
    }),
  );
  const groups = groupCauses(stalls, data.repeats);
  for (const [index, cause] of groups.flatMap(({ causes }) => causes).entries()) {
    for (const stall of cause.findings as Stall[]) stall.rank = index + 1;
  }
  return { ...data, stalls, groups };
}

export function samplesOf({ packedSamples }: Stall, report: Report): Samples | undefined {
  if (!packedSamples?.ticks.length) return undefined;
  const { intervalMs, places, parents, ticks } = packedSamples;
  const frames = places.map((place, index) => ({ ...report.places[place]!, parent: parents[index]! }));
  return { intervalMs, frames, ticks };
}
