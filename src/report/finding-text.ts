import { headline, replacementLine } from '../model/describe.ts';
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
  const { culprit, caller, pool, gcMs, durationMs, kind, share, inFlight, threadId, note } = finding;
  return [
    caller && culprit && `Inside it: ${culprit.function} at ${formatPlace(culprit, cwd)}.`,
    pool &&
      `The pool has ${pool.threads === null ? 'an unknown number of threads' : plural(pool.threads, 'thread')} on ${plural(pool.cores, 'core')}.`,
    pool?.jobs && `This line had ${plural(pool.jobs, 'job')} in it.`,
    gcMs && (kind === 'gc' || gcMs > durationMs / 5) && `Garbage collection took about ${formatMs(gcMs)} of it.`,
    share && share < MINORITY_SHARE && `It accounts for ${formatPercent(share)} of the stall.`,
    inFlight && `In flight: ${inFlight.join(', ')}.`,
    threadId !== 0 && `In worker thread ${threadId}.`,
    note,
  ].filter((fact) => typeof fact === 'string');
}

/** One finding in full: what happened, the line to change, and how. */
export function findingText(finding: Finding, cwd: string, paint: Paint): string {
  // The reader can change their own line, not the package's.
  const place = finding.caller ?? finding.culprit;
  const excerpt = finding.excerpts?.findLast(({ file }) => file === place?.file);
  const replacement = replacementLine(finding);
  const details = [
    ...(place && excerpt
      ? [
          paint('dim', printable(`${formatPlace(place, cwd)} in ${place.function}`)),
          ...excerptLines(excerpt, place, paint),
        ]
      : []),
    ...facts(finding, cwd).map(printable),
    ...(finding.advice ? [`${paint('green', 'Fix:')} ${printable(finding.advice)}`] : []),
    ...(replacement ? [`     ${paint('green', printable(replacement))}`] : []),
  ];
  return [paint('bold', printable(headline(finding, cwd))), ...details.map((line) => INDENT + line)].join('\n');
}
