import { type Cause, causePlace } from '../model/causes.ts';
import { causeHeadline, headline, heapText, partsText, replacementLine, routeSplit } from '../model/describe.ts';
import type { Excerpt, Finding, Place } from '../model/finding.ts';
import { formatMs, formatPercent, formatPlace, plural, printable } from '../model/format.ts';
import type { Paint } from './terminal-text.ts';

const INDENT = '  ';
const MINORITY_SHARE = 0.6;

function excerptLines({ firstLine, lines }: Excerpt, place: Place, paint: Paint): string[] {
  const width = String(firstLine + lines.length - 1).length;
  const margin = Math.min(...lines.filter(Boolean).map((line) => line.search(/\S/)));
  return lines.map((line, index) => {
    const number = String(firstLine + index).padStart(width);
    const text = printable(line.slice(margin));
    return firstLine + index === place.line
      ? `${paint('red', '>')} ${number} | ${paint('bold', text)}`
      : paint('dim', `  ${number} | ${text}`.trimEnd());
  });
}

function facts(finding: Finding, cwd: string): string[] {
  const {
    culprit,
    caller,
    native,
    pool,
    gcMs,
    durationMs,
    parts,
    share,
    inFlight,
    threadId,
    note,
    runQueueMs = 0,
  } = finding;
  const heap = finding.rule !== 'heap-limit' && heapText(finding);
  return [
    caller && culprit && `Inside it: ${native ?? culprit.function} at ${formatPlace(culprit, cwd)}.`,
    pool &&
      `The pool has ${pool.threads === null ? 'an unknown number of threads' : plural(pool.threads, 'thread')} on ${plural(pool.cores, 'core')}.`,
    pool?.jobs && `This line had ${plural(pool.jobs, 'job')} in it.`,
    !parts && gcMs && gcMs > durationMs / 5 && `Garbage collection took about ${formatMs(gcMs)} of it.`,
    heap && `The heap holds ${heap}.`,
    finding.kind !== 'paused' &&
      runQueueMs > durationMs / 10 &&
      `${formatMs(runQueueMs)} of ${formatMs(durationMs)} was spent waiting for a core, which is not the code's doing.`,
    share && share < MINORITY_SHARE && `It accounts for ${formatPercent(share)} of the stall.`,
    inFlight && !finding.route && `In flight: ${inFlight.join(', ')}.`,
    threadId !== 0 && `In worker thread ${threadId}.`,
    note,
  ].filter((fact) => typeof fact === 'string');
}

/** The reader can change their own line, not the package's. */
function sourceLines(finding: Finding, cwd: string, paint: Paint): string[] {
  const place = causePlace(finding);
  const excerpt = finding.excerpts?.findLast(({ file }) => file === place?.file);
  if (!place || !excerpt) return [];
  return [
    paint('dim', printable(`${formatPlace(place, cwd)} in ${place.function}`)),
    ...excerptLines(excerpt, place, paint),
  ];
}

function fixLines(finding: Finding, paint: Paint): string[] {
  const replacement = replacementLine(finding);
  return [
    ...(finding.advice
      ? [`${paint('green', finding.kind === 'paused' ? 'Why:' : 'Fix:')} ${printable(finding.advice)}`]
      : []),
    ...(replacement ? [`     ${paint('green', printable(replacement))}`] : []),
  ];
}

const asLines = (...texts: (string | null)[]) => texts.flatMap((text) => (text ? printable(text) : []));
const block = (title: string, details: string[], paint: Paint) =>
  [paint('bold', printable(title)), ...details.map((line) => INDENT + line)].join('\n');

/** One finding in full: what happened, the line to change, and how. */
export function findingText(finding: Finding, cwd: string, paint: Paint): string {
  const shares = asLines(partsText(finding.parts ?? [], finding.package));
  const details = [...shares, ...sourceLines(finding, cwd, paint), ...asLines(...facts(finding, cwd))];
  return block(headline(finding, cwd), [...details, ...fixLines(finding, paint)], paint);
}

/** One cause: how much it cost, who took the time, and what to do. In full, it has its source lines and facts too. */
export function causeText(cause: Cause, cwd: string, paint: Paint, inFull: boolean): string {
  const { worst } = cause;
  const split = routeSplit(cause);
  const shares = asLines(partsText(cause.parts, worst.package), split && `By route: ${split}`);
  const more = inFull ? [...sourceLines(worst, cwd, paint), ...asLines(...facts(worst, cwd))] : [];
  return block(causeHeadline(cause, cwd), [...shares, ...more, ...fixLines(worst, paint)], paint);
}
