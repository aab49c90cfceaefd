import type { Order, Trace } from '../../model/trace.ts';

/** The first step at which two runs do something different, as an index into each. */
export type Parting = { step: number; otherStep: number };

/** What each callback is and prints. Waits are left out: one run may sleep where another need not. */
function callbacksOf({ steps, items, texts, sites, output }: Trace): { step: number; identity: string }[] {
  const printed = Map.groupBy(output, (line) => line.step);
  return steps.flatMap(({ item: index }, step) => {
    const item = items[index ?? -1];
    if (!item) return [];
    const site = sites[item.site ?? -1];
    const lines = printed.get(step)?.map(({ text, varies }) => (varies ? text.replace(/\d+/g, '') : text));
    return { step, identity: [texts[item.label], site?.file, site?.line, lines?.join('\n')].join('|') };
  });
}

export function partingOf(own: Trace, other: Trace): Parting {
  const [ours, theirs] = [callbacksOf(own), callbacksOf(other)];
  let at = 0;
  while (at < ours.length && ours[at]!.identity === theirs[at]?.identity) at++;
  return { step: ours[at]?.step ?? own.steps.length - 1, otherStep: theirs[at]?.step ?? other.steps.length - 1 };
}

/** The choice that sets two orders apart, where the search recorded one for this pair. */
export function choiceBetween(orders: Order[], own: number, other: number) {
  const [ours, theirs] = [orders[own]!.parting, orders[other]!.parting];
  if (ours?.from === other) return ours;
  if (theirs?.from === own) return { ...theirs, answer: theirs.otherAnswer, otherAnswer: theirs.answer };
  return undefined;
}
