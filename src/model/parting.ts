// Where two runs of one program go different ways, and the choice that sends them there.
import { type Decision, itemAt, type Trace } from './trace.ts';

/** One choice, as each of two runs made it. */
export type DecidingChoice = { question: string; answer: string; otherAnswer: string };

export interface Parting {
  /** The first step at which the runs do something different, as an index into each. */
  step: number;
  otherStep: number;
  /** Absent only if the runs made the same choices, or if one has no trace. */
  choice?: DecidingChoice;
}

type Callback = { step: number; key: number; printed: string };

/** Waits are left out, as one run may sleep where another need not. */
function callbacksOf(trace: Trace): Callback[] {
  const printed = new Map<number, string>();
  for (const { step, text, varies } of trace.output) {
    printed.set(step, `${printed.get(step) ?? ''}${varies ? text.replace(/\d+/g, '') : text}\n`);
  }
  return trace.steps.flatMap((_, step) => {
    const item = itemAt(trace, step);
    return item ? { step, key: item.key, printed: printed.get(step) ?? '' } : [];
  });
}

/** A choice that went the less ordinary way. `position` is the callback, counted from 0, that it came before or in. */
type Departure = Decision & { index: number; position: number };

function departuresOf({ decisions }: Trace, callbacks: Callback[]): Departure[] {
  let position = 0;
  return decisions.flatMap((decision, index) => {
    while (position < callbacks.length - 1 && callbacks[position]!.step < decision.step) position++;
    return decision.ordinaryAnswer === undefined ? [] : { ...decision, index, position };
  });
}

/** Two runs are the same until the first choice that they make differently, so that choice is put to both. */
function firstDifference(ours: Departure[], theirs: Departure[]): (DecidingChoice & { position: number }) | undefined {
  for (let at = 0; ; at++) {
    const [own, other] = [ours[at], theirs[at]];
    const lead = own && other ? own.position - other.position || own.index - other.index : own ? -1 : 1;
    const first = lead <= 0 ? own : other;
    if (!first) return undefined;
    const isShared = lead === 0 && own!.question === other!.question;
    const answer = first === own ? own.answer : first.ordinaryAnswer!;
    const otherAnswer = first === other || isShared ? other!.answer : first.ordinaryAnswer!;
    if (answer !== otherAnswer) return { question: first.question, answer, otherAnswer, position: first.position };
  }
}

export function partingOf(own: Trace, other: Trace): Parting {
  const [ours, theirs] = [callbacksOf(own), callbacksOf(other)];
  let at = 0;
  while (at < ours.length && ours[at]!.key === theirs[at]?.key && ours[at]!.printed === theirs[at]!.printed) at++;
  const difference =
    ours.length > 0 && theirs.length > 0
      ? firstDifference(departuresOf(own, ours), departuresOf(other, theirs))
      : undefined;
  // The same callback with another result is only an effect, as when two writes reach a file in another order.
  if (difference && ours[at]?.key === theirs[at]?.key) at = Math.min(at, difference.position);
  return {
    step: ours[at]?.step ?? own.steps.length - 1,
    otherStep: theirs[at]?.step ?? other.steps.length - 1,
    choice: difference && {
      question: difference.question,
      answer: difference.answer,
      otherAnswer: difference.otherAnswer,
    },
  };
}
