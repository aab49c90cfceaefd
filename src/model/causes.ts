import { type Finding, type StallPart, unexplained } from './finding.ts';
import { causeKey } from './cause-key.ts';
import { groupFindings } from './cause-groups.ts';
import type { Repeats } from './recording.ts';

export { causeKey, causePackage, causePlace } from './cause-key.ts';

/** Some stalls, added up. `ownMs` leaves out the time that was spent waiting for a core. */
export type Tally = { count: number; totalMs: number; ownMs: number; maxMs: number };

/** Stalls that are charged to one line. Its figures include repeats that were only counted. */
export type Cause = Tally & {
  key: string;
  /** The longest stall with the cause's usual diagnosis, which speaks for the rest. */
  worst: Finding;
  findings: Finding[];
  /** Most time lost first. Stalls whose route is unknown have `null`. */
  routes: (Tally & { route: string | null })[];
  /** Summed over `findings`, largest first. */
  parts: StallPart[];
};

/** The rule name of the cause that holds stalls whose own causes were not kept. */
export const OTHER = 'other';

const emptyTally = (): Tally => ({ count: 0, totalMs: 0, ownMs: 0, maxMs: 0 });

export function addUp(tally: Tally, more: Tally): void {
  tally.count += more.count;
  tally.totalMs += more.totalMs;
  tally.ownMs += more.ownMs;
  tally.maxMs = Math.max(tally.maxMs, more.maxMs);
}

export const tallyOfFinding = ({ durationMs, runQueueMs = 0 }: Finding): Tally => ({
  count: 1,
  totalMs: durationMs,
  ownMs: durationMs - runQueueMs,
  maxMs: durationMs,
});
const tallyOfRepeats = (repeats: Repeats): Tally => ({
  ...repeats,
  ownMs: repeats.totalMs - (repeats.runQueueMs ?? 0),
});

/** Each distinct key, with the sum of its amounts, largest first. */
function sumsBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key, amountOf: (item: Item) => number) {
  const sums = new Map<Key, number>();
  for (const item of items) sums.set(keyOf(item), (sums.get(keyOf(item)) ?? 0) + amountOf(item));
  return [...sums].sort((a, b) => b[1] - a[1]);
}

function speakerFor(key: string, all: Finding[]): Finding {
  const own = all.filter((finding) => causeKey(finding) === key);
  const findings = own.length > 0 ? own : all;
  const diagnosisOf = ({ kind, rule }: Finding) => `${kind}|${rule}`;
  const usual = sumsBy(findings, diagnosisOf, ({ durationMs }) => durationMs)[0]?.[0];
  return findings
    .filter((finding) => diagnosisOf(finding) === usual)
    .reduce((longest, finding) => (finding.durationMs > longest.durationMs ? finding : longest));
}

/** Adds up findings that are known to share a cause. `repeats` are by the id of their finding. */
export function causeOf(key: string, findings: Finding[], repeats: ReadonlyMap<string, Repeats[]>): Cause {
  const total = emptyTally();
  const routes = new Map<string | null, Tally>();
  for (const finding of findings) {
    const onRoute = routes.get(finding.route) ?? emptyTally();
    routes.set(finding.route, onRoute);
    for (const tally of [tallyOfFinding(finding), ...(repeats.get(finding.id) ?? []).map(tallyOfRepeats)]) {
      addUp(total, tally);
      addUp(onRoute, tally);
    }
  }
  const parts = findings.flatMap((finding) => finding.parts ?? []);
  return {
    key,
    worst: speakerFor(key, findings),
    findings,
    ...total,
    routes: [...routes].map(([route, tally]) => ({ route, ...tally })).sort((a, b) => b.totalMs - a.totalMs),
    parts: sumsBy(
      parts,
      ({ name }) => name,
      ({ ms }) => ms,
    ).map(([name, ms]) => ({ name, ms })),
  };
}

/** Repeats whose finding is not known: there were too many causes, or the log was cut before it. */
export function otherCause(repeats: Repeats[]): Cause {
  const total = emptyTally();
  for (const each of repeats) addUp(total, tallyOfRepeats(each));
  const { time, hostname, pid, threadId } = repeats[0] as Repeats;
  const worst: Finding = {
    type: 'finding',
    id: '',
    time,
    hostname,
    pid,
    threadId,
    ...unexplained(),
    rule: OTHER,
    durationMs: total.maxMs,
    ongoing: false,
    launcher: false,
    note: 'These stalls were only counted: there were too many causes to keep apart, or the log lacks their findings.',
  };
  return { key: OTHER, worst, findings: [], ...total, routes: [{ route: null, ...total }], parts: [] };
}

/** Groups findings by cause, most time lost first. `cwdOf` gives the folder that a finding's process ran in. */
export function rankCauses(
  findings: readonly Finding[],
  repeats: readonly Repeats[] = [],
  cwdOf: (finding: Finding) => string | undefined = () => undefined,
): Cause[] {
  const ids = new Set(findings.map(({ id }) => id));
  const repeatsOf = new Map<string, Repeats[]>();
  for (const each of repeats) {
    const id = ids.has(each.of) ? each.of : '';
    if (!repeatsOf.get(id)?.push(each)) repeatsOf.set(id, [each]);
  }
  const causes = groupFindings(findings, cwdOf).map(({ key, own, joined }) =>
    causeOf(key, [...own, ...joined], repeatsOf),
  );
  const others = repeatsOf.get('');
  return [...causes, ...(others ? [otherCause(others)] : [])].sort((a, b) => b.totalMs - a.totalMs);
}
