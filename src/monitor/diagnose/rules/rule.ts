import type { Activity, FindingKind } from '../../../model/finding.ts';
import type { Facts } from '../facts.ts';

/** One diagnosis: when it applies, and what to do about it. */
export type Rule = {
  name: string;
  applies: (facts: Facts) => boolean;
  advice: (facts: Facts) => string;
  /** Where the rule says more about what happened than the samples did. */
  kind?: FindingKind;
  activity?: Activity;
};

export const YIELD = "`await yieldIfDue()` (from 'loopscope/work')";

/** Somewhere for work to run that is not this loop. */
export const elsewhere = ({ isWorker }: Facts): string =>
  isWorker ? 'a thread that has no other work to keep up with' : 'a worker thread (such as a Piscina pool)';

/** Whether a function or role that matches took at least `share` of the code's time. */
export const ranIn = ({ frames }: Facts, pattern: RegExp, share = 0.4): boolean =>
  Object.entries(frames).some(([name, ran]) => ran >= share && pattern.test(name));

/** The time went on the application's own line, or on a built-in that it called. */
export const isOwnLine = ({ line, called }: Facts): boolean => line !== null && called === null;

/** How to let the loop turn inside the innermost iteration that can be made to wait. */
export function yieldInside({ iterations }: Facts): string | null {
  const iteration =
    iterations.findLast(({ kind }) => !/sort/i.test(kind) && iterations.every((other) => other.kind !== 'loop')) ??
    iterations.find(({ kind }) => kind === 'loop');
  if (!iteration) return null;
  return iteration.kind === 'loop'
    ? `put ${YIELD} inside the loop at ${iteration.where}`
    : `turn the \`${iteration.kind}\` at ${iteration.where} into a \`for…of\` loop with ${YIELD} inside`;
}

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
