import type { Comparison } from '../model/baseline.ts';
import { causeKey, type Tally } from '../model/causes.ts';
import { headline } from '../model/describe.ts';
import type { Excerpt, Finding, Place } from '../model/finding.ts';
import { formatMs } from '../model/format.ts';
import type { Recording } from '../model/recording.ts';
import { lostSentences, type Summary, verdictSentence } from '../model/summary.ts';
import { type Baseline, changeKey, covers, type PackedFinding, type StallsData } from '../viewer/stalls/data.ts';
import { writePage } from './html.ts';
import { Table } from '../model/table.ts';
import { packThreads } from './html-threads.ts';
import { pendingText } from './pending-text.ts';
import { NO_FINDINGS } from './summary-text.ts';

type Stalls = { recording: Recording; summary: Summary; comparisons: Comparison[] | undefined };

/** The findings whose source the page can show: the longest of each cause and diagnosis on each route. */
function longestOnEachRoute(findings: Finding[]): Set<Finding> {
  const longest = new Map<string, Finding>();
  for (const finding of findings) {
    const key = `${causeKey(finding)}|${finding.route}|${finding.kind}|${finding.rule}`;
    if (finding.durationMs > (longest.get(key)?.durationMs ?? -1)) longest.set(key, finding);
  }
  return new Set(longest.values());
}

const shownExcerpts = ({ culprit, caller, excerpts }: Finding): Excerpt[] =>
  [culprit, caller].flatMap((place) => (place && excerpts?.find((excerpt) => covers(excerpt, place))) ?? []);

function packBaseline(comparisons: Comparison[], cwd: string): Baseline {
  const meanMs = (tally: Tally | null) => tally && tally.totalMs / tally.count;
  return {
    changes: comparisons
      .filter(({ change }) => change !== 'fixed')
      .flatMap(({ cause, change, before, routes = [] }) =>
        [{ route: undefined, change, before }, ...routes].map((each): Baseline['changes'][number] => [
          changeKey(cause.key, each.route),
          { change: each.change, meanBeforeMs: meanMs(each.before) },
        ]),
      ),
    fixed: comparisons
      .filter(({ change }) => change === 'fixed')
      .map(({ cause: { worst, count, totalMs } }) => ({ headline: headline(worst, cwd), count, totalMs })),
  };
}

function spanOf({ windows, findings, repeats }: Recording) {
  let [beganAt, endedAt] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const { time, durationMs } of [...windows, ...findings]) {
    beganAt = Math.min(beganAt, Date.parse(time));
    endedAt = Math.max(endedAt, Date.parse(time) + durationMs);
  }
  for (const { time } of repeats)
    [beganAt, endedAt] = [Math.min(beganAt, Date.parse(time)), Math.max(endedAt, Date.parse(time))];
  return { beganAt, durationMs: Math.max(endedAt - beganAt, 0) };
}

function packStalls({ recording, summary, comparisons }: Stalls): StallsData {
  const { beganAt, durationMs } = spanOf(recording);
  const { threads, indexOfThread } = packThreads(recording, beganAt);
  const [places, stacks, advice] = [new Table<Place>(), new Table<number[]>(), new Table<string>()];
  const indexOf = ({ file, line, function: name }: Place) => places.indexOf({ file, line, function: name });
  const withSource = longestOnEachRoute(recording.findings);
  const causes = [...summary.causes, ...summary.startUp, ...summary.expected, ...summary.suspensions];
  const causeOfId = new Map(causes.flatMap(({ findings }, index) => findings.map(({ id }) => [id, index] as const)));
  const pack = ({ samples, ...finding }: Finding, index: number): PackedFinding => ({
    ...finding,
    cause: causeOfId.get(finding.id) ?? 0,
    thread: indexOfThread(finding),
    startMs: Date.parse(finding.time) - beganAt,
    culprit: finding.culprit && indexOf(finding.culprit),
    caller: finding.caller && indexOf(finding.caller),
    stack: stacks.indexOf(finding.stack.map(indexOf)),
    advice: advice.indexOf(finding.advice),
    excerpts: withSource.has(recording.findings[index]!) ? shownExcerpts(finding) : undefined,
    packedSamples: samples && {
      intervalMs: samples.intervalMs,
      places: samples.frames.map(indexOf),
      parents: samples.frames.map(({ parent }) => parent),
      ticks: samples.ticks,
    },
  });
  const header = recording.headers.find(({ launcher }) => !launcher) ?? recording.headers[0];
  const { delay, utilization, poolWaitMs, busiest, otherLinesMs, noLineMs, cwd, processes } = summary;
  return {
    title: header?.title || 'a recording',
    facts: [
      header && `Node ${header.node}`,
      processes > 1 && `${processes} processes`,
      durationMs > 0 &&
        `${formatMs(durationMs)} from ${new Date(beganAt).toISOString().slice(0, 16).replace('T', ' ')} UTC`,
      header && `threshold ${formatMs(header.thresholdMs)}`,
    ].filter((fact) => typeof fact === 'string'),
    durationMs,
    verdict: header || causes.length > 0 ? verdictSentence(summary) : NO_FINDINGS,
    load: { delay, utilization, poolWaitMs, busiest, otherLinesMs, noLineMs, cwd },
    lost: lostSentences(summary.lost),
    pending: pendingText(recording.pending, recording.headers, 'was', (_style, text) => text).replaceAll(
      'loopscope: ',
      '',
    ),
    causeKeys: causes.map(({ key }) => key),
    routes: summary.routes,
    threads,
    findings: recording.findings.map(pack),
    places: places.values,
    stacks: stacks.values,
    advice: advice.values,
    repeats: recording.repeats.map((each) => {
      const endMs = Date.parse(each.time) - beganAt;
      // The monitor writes its counts at least every ten seconds.
      const startMs = Math.max(0, endMs - (each.spanMs ?? Math.min(each.totalMs, 10_000)));
      return {
        ...each,
        of: causeOfId.has(each.of) ? each.of : '',
        thread: indexOfThread(each),
        startMs,
        durationMs: endMs - startMs,
      };
    }),
    baseline: comparisons && packBaseline(comparisons, cwd),
  };
}

export function writeStallsPage(file: string, stalls: Stalls): void {
  writePage(file, 'stalls', packStalls(stalls));
}
