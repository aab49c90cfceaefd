import type { Explanation } from '../../model/trace.ts';

/** Nobody arranges more by hand. Longer outputs are predicted this far. */
export const MOST_LINES = 30;

/** `explanation` cut to the lines that are asked for, and those lines in an order that gives nothing away. */
export function puzzleOf(whole: Explanation): { explanation: Explanation; cards: string[]; isCut: boolean } {
  const orders = whole.orders.map((order) => ({ ...order, stdout: order.stdout.slice(0, MOST_LINES) }));
  const mostTimes = new Map<string, number>();
  for (const { stdout } of orders) {
    for (const [text, same] of Map.groupBy(stdout, (line) => line.trimEnd())) {
      if (text) mostTimes.set(text, Math.max(mostTimes.get(text) ?? 0, same.length));
    }
  }
  const cards = [...mostTimes]
    .flatMap(([text, times]) => Array.from({ length: times }, () => ({ text, place: Math.random() })))
    .sort((a, b) => a.place - b.place)
    .map(({ text }) => text);
  return {
    explanation: { ...whole, orders },
    cards,
    isCut: whole.orders.some(({ stdout }) => stdout.length > MOST_LINES),
  };
}
