import { shortPath } from '../../model/format.ts';
import { fileAndLine, originOf } from '../../model/item-name.ts';
import type { Place } from '../../model/finding.ts';
import type { Item, Trace } from '../../model/trace.ts';
import type { OrderData } from './data.ts';

const TIME = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });

/** Virtual time, which is exact, so that deadlines a millisecond apart stay apart. */
export const formatTime = (ms: number): string => `${TIME.format(ms)} ms`;

export const formatSite = (site: Place, { explanation }: OrderData): string =>
  site.file === explanation.script ? `line ${site.line}` : fileAndLine(site);

export const whereQueued = (item: Item, trace: Trace, data: OrderData): string =>
  originOf(trace, item, (site) => formatSite(site, data));

export const scriptName = ({ explanation, cwd }: OrderData): string => shortPath(explanation.script, cwd);

export const orderName = ({ race }: OrderData, index: number): string =>
  race ? `The ${index === 0 ? 'failing' : 'passing'} run` : `Order ${index + 1}`;

/** "Order 2 goes on with “setImmediate” (line 4), and prints “done”." */
export function describeStep(data: OrderData, order: number, index: number): string | undefined {
  const { trace } = data.explanation.orders[order]!;
  const item = trace.items[trace.steps[index]?.item ?? -1];
  if (!item) return undefined;
  const where = whereQueued(item, trace, data);
  const printed = trace.output.find(({ step }) => step === index)?.text.slice(0, 80);
  const prints = printed ? `, and prints “${printed}”` : '';
  return `${orderName(data, order)} goes on with “${trace.texts[item.label]}”${where && ` (${where})`}${prints}.`;
}
