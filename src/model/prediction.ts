// Judges a guess at a script's output. The terminal and the browser share it.
import type { Explanation, Order } from './trace.ts';

export interface Verdict {
  /** `unknown`: it was not found, but the search was cut short. */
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

export function checkPrediction({ orders, complete }: Explanation, prediction: readonly string[]): Verdict {
  const index = closestOrder(orders, prediction);
  const order = orders[index]!;
  const at = agreement(order, prediction);
  if (at === Infinity) {
    const isOnly = orders.every((other) => agreement(other, prediction) === Infinity);
    return { verdict: isOnly && complete ? 'always' : 'sometimes', order: index };
  }
  const [actual, predicted] = [tidy(order.stdout)[at], tidy(prediction)[at]];
  const { output, steps, texts } = order.trace;
  const step = actual && output.filter(({ stream }) => stream === 'stdout')[actual.index]?.step;
  const rule = step === undefined ? undefined : texts[steps[step]?.why ?? -1];
  const mistake = {
    line: predicted?.index ?? prediction.length,
    predicted: predicted?.text,
    actual: actual?.text,
    step,
    rule,
  };
  return { verdict: complete ? 'never' : 'unknown', order: index, mistake };
}
