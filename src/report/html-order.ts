import { dirname } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Excerpt } from '../model/finding.ts';
import { EMPTY_TRACE, type Explanation, type Order } from '../model/trace.ts';
import { readSource, SourceText } from '../source/text.ts';
import type { OrderData, Race } from '../viewer/order/data.ts';
import { writePage } from './html.ts';

/** A script this short is shown whole, since nobody can predict a program from pieces of it. */
const WHOLE_SCRIPT_LINES = 200;
const CONTEXT_LINES = 3;
const OUTPUT_LINE_LENGTH = 1000;
/** Over all orders. Those past it keep their output and lose their steps, so that a browser can open the page. */
const MAX_STEPS = 500_000;

function legible(line: string): string {
  const text = stripVTControlCharacters(line);
  return text.length > OUTPUT_LINE_LENGTH ? `${text.slice(0, OUTPUT_LINE_LENGTH)}…` : text;
}

function fitOrders(orders: Order[]): Order[] {
  let steps = 0;
  return orders.map(({ trace, ...order }) => {
    steps += trace.steps.length;
    const output = trace.output.map((line) => ({ ...line, text: legible(line.text) }));
    const kept = steps <= MAX_STEPS ? { ...trace, output } : EMPTY_TRACE;
    return { ...order, stdout: order.stdout.map(legible), stderr: [], trace: kept };
  });
}

/** The lines that some step points at, for each file. */
function linesInUse({ orders }: Explanation): Map<string, Set<number>> {
  const files = new Map<string, Set<number>>();
  for (const { file, line } of orders.flatMap(({ trace, problem }) => trace.sites.concat(problem?.site ?? []))) {
    files.set(file, (files.get(file) ?? new Set<number>()).add(line));
  }
  return files;
}

function excerptsOf(file: string, used: Set<number>, mayBeWhole: boolean): Excerpt[] {
  const text = readSource(file);
  if (text === null) return [];
  const source = new SourceText(text);
  const lineCount = source.lineAt(text.trimEnd().length);
  const isWhole = mayBeWhole && lineCount <= WHOLE_SCRIPT_LINES;
  const excerpts: Excerpt[] = [];
  let next = 1;
  for (const line of isWhole ? [1] : [...used].sort((a, b) => a - b)) {
    const firstLine = Math.max(next, line - CONTEXT_LINES);
    const lastLine = isWhole ? lineCount : Math.min(line + CONTEXT_LINES, lineCount);
    if (firstLine > lastLine) continue;
    if (firstLine > next || excerpts.length === 0) excerpts.push({ file, firstLine, lines: [] });
    for (next = firstLine; next <= lastLine; next++) excerpts.at(-1)!.lines.push(source.lineText(next));
  }
  return excerpts;
}

/** What the Order page's views need: the orders, cut to size, and the source lines that they point at. */
export function orderData(whole: Explanation, race?: Race): OrderData {
  const explanation = { ...whole, orders: fitOrders(whole.orders) };
  const { script } = explanation;
  const used = linesInUse(explanation);
  const files = new Set(race ? used.keys() : [script, ...used.keys()]);
  const excerpts = [...files].flatMap((each) =>
    excerptsOf(each, used.get(each) ?? new Set(), !race && each === script),
  );
  return { explanation, cwd: race ? process.cwd() : dirname(script), excerpts, race };
}

export function writeOrderPage(file: string, explanation: Explanation, race?: Race): void {
  writePage(file, 'order', orderData(explanation, race));
}
