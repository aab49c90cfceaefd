import { useMemo, useState } from 'preact/hooks';
import { stepsWithoutInternalJobs, withoutInternalJobs } from '../../model/internal-jobs.ts';
import type { OrderData } from './data.ts';
import { type StepState, momentAt, staysOf } from './moment.ts';

export type StepPosition = { order: number; step: number };

/** The lines that the reader has placed. `lookedAt` is the line of the answer whose step they last opened. */
export type Guess = { lines: string[]; isChecked: boolean; lookedAt?: number };

export const NO_GUESS: Guess = { lines: [], isChecked: false };

/** Where the reader is. It outlives a switch between stepping and predicting, and a new explanation of the script. */
export type OrderState = {
  /** Without Node's own jobs, unless `showsInternalJobs`. */
  data: OrderData;
  position: StepPosition;
  /** Absent while predicting, and for an order that has no trace. */
  moment: StepState | undefined;
  canPredict: boolean;
  isPredicting: boolean;
  guess: Guess;
  internalJobCount: number;
  showsInternalJobs: boolean;
  move: (position: StepPosition) => void;
  setPredicting: (isPredicting: boolean) => void;
  setGuess: (guess: Guess) => void;
  toggleInternalJobs: () => void;
};

function simplified(data: OrderData): OrderData {
  const orders = data.explanation.orders.map((order) => ({ ...order, trace: withoutInternalJobs(order.trace) }));
  return { ...data, explanation: { ...data.explanation, orders } };
}

export function useOrderState(whole: OrderData, startsPredicting: boolean, firstGuess = NO_GUESS): OrderState {
  const [wantsToPredict, setPredicting] = useState(startsPredicting);
  const [wanted, move] = useState<StepPosition>({ order: 0, step: 0 });
  const [guess, setGuess] = useState(firstGuess);
  const [showsInternalJobs, setShowsInternalJobs] = useState(false);
  const simple = useMemo(() => simplified(whole), [whole]);
  const data = showsInternalJobs ? whole : simple;
  const { orders } = data.explanation;
  const own = wanted.order < orders.length ? wanted.order : 0;
  const order = orders[own]!;
  const { steps } = order.trace;
  const step = Math.max(0, Math.min(wanted.step, steps.length - 1));
  const canPredict = useMemo(
    () => !data.race && orders.some(({ stdout }) => stdout.some((line) => line.trim())),
    [whole],
  );
  const isPredicting = wantsToPredict && canPredict;
  const stays = useMemo(() => staysOf(order.trace), [order]);
  const moment = useMemo(() => steps[step] && momentAt(order, stays, step), [order, step]);
  const wholeTrace = whole.explanation.orders[own]!.trace;

  function toggleInternalJobs() {
    const numbers = stepsWithoutInternalJobs(wholeTrace);
    move({ order: own, step: showsInternalJobs ? numbers[step]! : numbers.indexOf(step) });
    setShowsInternalJobs(!showsInternalJobs);
  }

  return {
    data,
    position: { order: own, step },
    moment: isPredicting ? undefined : moment,
    canPredict,
    isPredicting,
    guess,
    internalJobCount: wholeTrace.steps.length - simple.explanation.orders[own]!.trace.steps.length,
    showsInternalJobs,
    move,
    setPredicting,
    setGuess,
    toggleInternalJobs,
  };
}
