import type { Comparison } from '../model/baseline.ts';
import { type Cause, causeKey } from '../model/causes.ts';
import { headline } from '../model/describe.ts';
import { LoopscopeError } from '../model/errors.ts';
import type { Excerpt, Finding, Place } from '../model/finding.ts';
import { formatMs } from '../model/format.ts';
import type { Recording } from '../model/recording.ts';
import { type Summary, verdictSentence } from '../model/summary.ts';
import { type Baseline, covers, type PackedFinding, type StallsData } from '../viewer/stalls/data.ts';
import { writePage } from './html.ts';
import { Table } from '../model/table.ts';
import { packThreads } from './html-threads.ts';

/** About 170 MB of page. Not far past it, neither Node nor a browser can hold the data as one string. */
const MAX_FINDINGS = 200_000;
const NO_INPUT = 'The input holds no findings. Either nothing stalled, or the monitor does not write to this log.';

type Stalls = { recording: Recording; summary: Summary; comparisons: Comparison[] | undefined };

/** The findings whose source the page can show: the longest of each cause on each route. */
function longestOnEachRoute(findings: Finding[]): Set<Finding> {
  const longest = new Map<string, Finding>();
  for (const finding of findings) {
    const key = `${causeKey(finding)}|${finding.route}`;
    if (finding.durationMs > (longest.get(key)?.durationMs ?? -1)) longest.set(key, finding);
  }
  return new Set(longest.values());
}

const shownExcerpts = ({ culprit, caller, excerpts }: Finding): Excerpt[] =>
  [culprit, caller].flatMap((place) => (place && excerpts?.find((excerpt) => covers(excerpt, place))) ?? []);

function packBaseline(comparisons: Comparison[], cwd: string): Baseline {
  const meanMs = (cause: Cause | null) => cause && cause.totalMs / cause.count;
  return {
    changes: comparisons
      .filter(({ change }) => change !== 'fixed')
      .map(({ cause, change, before }) => [cause.key, { change, meanBeforeMs: meanMs(before) }]),
    fixed: comparisons
      .filter(({ change }) => change === 'fixed')
      .map(({ cause: { worst, count, totalMs } }) => ({ headline: headline(worst, cwd), count, totalMs })),
  };
}

function spanOf({ windows, findings }: Recording) {
  let [beganAt, endedAt] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const { time, durationMs } of [...windows, ...findings]) {
    beganAt = Math.min(beganAt, Date.parse(time));
    endedAt = Math.max(endedAt, Date.parse(time) + durationMs);
  }
  return { beganAt, durationMs: Math.max(endedAt - beganAt, 0) };
}

function packStalls({ recording, summary, comparisons }: Stalls): StallsData {
  const { beganAt, durationMs } = spanOf(recording);
  const { threads, indexOfThread } = packThreads(recording, beganAt);
  const [places, stacks, advice] = [new Table<Place>(), new Table<number[]>(), new Table<string>()];
  const indexOf = ({ file, line, function: name }: Place) => places.indexOf({ file, line, function: name });
  const withSource = longestOnEachRoute(recording.findings);
  const pack = ({ samples, ...finding }: Finding, index: number): PackedFinding => ({
    ...finding,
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
  const { delay, utilization, poolWaitMs, busiest, cwd, processes } = summary;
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
    verdict: header || recording.findings.length > 0 ? verdictSentence(summary) : NO_INPUT,
    load: { delay, utilization, poolWaitMs, busiest, cwd },
    threads,
    findings: recording.findings.map(pack),
    places: places.values,
    stacks: stacks.values,
    advice: advice.values,
    repeats: recording.repeats,
    baseline: comparisons && packBaseline(comparisons, cwd),
  };
}

export function writeStallsPage(file: string, stalls: Stalls): void {
  const count = stalls.recording.findings.length;
  if (count > MAX_FINDINGS) {
    const message = `A page holds up to ${MAX_FINDINGS} findings, and there are ${count}. Report on fewer recordings or a shorter stretch of log.`;
    throw new LoopscopeError('LOOPSCOPE_HTML_TOO_LARGE', message);
  }
  writePage(file, 'stalls', packStalls(stalls));
}
