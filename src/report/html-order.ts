import type { Excerpt } from '../model/finding.ts';
import type { Explanation } from '../model/trace.ts';
import { readSource, SourceText } from '../source/text.ts';
import type { OrderData, Race } from '../viewer/order/data.ts';
import { writePage } from './html.ts';

/** A script this short is shown whole, since nobody can predict a program from pieces of it. */
const WHOLE_SCRIPT_LINES = 200;
const CONTEXT_LINES = 3;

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

export function writeOrderPage(file: string, explanation: Explanation, race?: Race): void {
  const { script } = explanation;
  const used = linesInUse(explanation);
  const files = new Set(race ? used.keys() : [script, ...used.keys()]);
  const excerpts = [...files].flatMap((each) =>
    excerptsOf(each, used.get(each) ?? new Set(), !race && each === script),
  );
  writePage(file, 'order', { explanation, cwd: process.cwd(), excerpts, race } satisfies OrderData);
}
