// Judges a guess at a script's output. The terminal and the browser share it.
import { withoutInternalJobs } from './internal-jobs.ts';
import type { PlaceFormat } from './item-name.ts';
import { ruleBetween } from './ordering-rule.ts';
import type { Explanation, Order, Trace } from './trace.ts';

export interface Verdict {
  /** `unknown`: it was not found, but the search may have missed orders. */
  verdict: 'always' | 'sometimes' | 'never' | 'unknown';
  /** The order that the guess is, or that it follows longest. */
  order: number;
  /** The first line, from 0, at which no order agrees. `predicted` or `actual` is absent where that side has ended. */
  mistake?: { line: number; predicted?: string; actual?: string; step?: number; rule?: string };
}

/** Text as lines, however it ends them. */
export function linesOf(text: string): string[] {
  const lines = text.split(/\r?\n/);
  if (lines.at(-1) === '') lines.pop();
  return lines;
}

/** The lines of a saved prediction. Windows PowerShell writes UTF-16, which it marks with a byte order mark. */
export function decodePrediction(bytes: Uint8Array): string[] {
  const encoding = { '255,254': 'utf-16le', '254,255': 'utf-16be' }[bytes.subarray(0, 2).join()];
  const text = new TextDecoder(encoding).decode(bytes);
  if (text.includes('\0'))
    throw new Error('it holds zero bytes, as UTF-16 without a byte order mark does. Save it as UTF-8');
  // A carriage return ends a line only where no line feed does, since a script can print one in the middle of a line.
  return linesOf(text.includes('\n') ? text : text.replaceAll('\r', '\n'));
}

/** Editors add and strip blank lines and trailing spaces, so neither counts. */
const tidy = (lines: readonly string[]) =>
  lines.map((line, index) => ({ text: line.trimEnd(), index })).filter(({ text }) => text !== '');

function agreement(order: Pick<Order, 'stdout'>, prediction: readonly string[]): number {
  const [actual, predicted] = [tidy(order.stdout), tidy(prediction)];
  const first = actual.findIndex(({ text }, index) => text !== predicted[index]?.text);
  if (first >= 0) return first;
  return actual.length === predicted.length ? Infinity : actual.length;
}

export function closestOrder(orders: readonly Pick<Order, 'stdout'>[], prediction: readonly string[]): number {
  const agreements = orders.map((order) => agreement(order, prediction));
  return agreements.indexOf(agreements.reduce((most, next) => Math.max(most, next), 0));
}

const printedBy = ({ output }: Trace) => output.filter(({ stream }) => stream === 'stdout');

/** Why the line at `at`, counted without blank lines, comes ahead of the `predicted` one. */
function ruleAgainst(
  order: Order,
  at: number,
  predicted: string | undefined,
  format?: PlaceFormat,
): string | undefined {
  const trace = withoutInternalJobs(order.trace);
  const lines = tidy(order.stdout);
  const printed = printedBy(trace);
  const stepOf = (line: { index: number } | undefined) => printed[line?.index ?? -1]?.step;
  const ahead = stepOf(lines[at]);
  if (predicted === undefined) return trace.texts[trace.steps[ahead ?? -1]?.why ?? -1];
  const later = lines.find(({ text }, index) => index > at && text === predicted);
  if (!later) {
    const isRepeat = lines.some(({ text }) => text === predicted);
    return `After the lines before it, the script ${isRepeat ? 'does not print that line again' : 'never prints that line'}.`;
  }
  const behind = stepOf(later);
  return ahead === undefined || behind === undefined ? undefined : ruleBetween(trace, ahead, behind, format);
}

export function checkPrediction(
  { orders, complete }: Explanation,
  prediction: readonly string[],
  format?: PlaceFormat,
): Verdict {
  const index = closestOrder(orders, prediction);
  const order = orders[index]!;
  const at = agreement(order, prediction);
  if (at === Infinity) {
    const isOnly = orders.every((other) => agreement(other, prediction) === Infinity);
    return { verdict: isOnly && complete ? 'always' : 'sometimes', order: index };
  }
  const [actual, predicted] = [tidy(order.stdout)[at], tidy(prediction)[at]];
  const mistake = {
    line: predicted?.index ?? prediction.length,
    predicted: predicted?.text,
    actual: actual?.text,
    step: actual && printedBy(order.trace)[actual.index]?.step,
    rule: ruleAgainst(order, at, predicted?.text, format),
  };
  return { verdict: complete ? 'never' : 'unknown', order: index, mistake };
}
