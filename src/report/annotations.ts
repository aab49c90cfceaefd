import type { Comparison } from '../model/baseline.ts';
import { ownPlace } from '../model/cause-key.ts';
import { causeHeadline, partsText } from '../model/describe.ts';
import { printable, shortPath } from '../model/format.ts';

const escapeData = (text: string) => text.replace(/[%\r\n]/g, encodeURIComponent);
const escapeProperty = (text: string) => text.replace(/[%\r\n:,]/g, encodeURIComponent);

/** The workflow command with which GitHub Actions marks a failure on its line. Paths count from the checkout. */
export function annotation({ cause, change, reason }: Comparison, cwd: string, workspace: string | undefined): string {
  const { worst, parts } = cause;
  const place = ownPlace(worst);
  const inWorkspace = place && shortPath(place.file, workspace);
  const file = place && (inWorkspace === place.file ? shortPath(place.file, cwd) : inWorkspace);
  const title = change === 'worse' ? 'A stall of the event loop got worse' : 'The event loop was stalled';
  const where = place && file ? `file=${escapeProperty(printable(file))},line=${place.line},` : '';
  const lines = [
    causeHeadline(cause, cwd),
    reason,
    partsText(parts, worst.package),
    worst.advice && `Fix: ${worst.advice}`,
  ];
  return `::error ${where}title=${title}::${escapeData(lines.flatMap((line) => (line ? printable(line) : [])).join('\n'))}`;
}
