import type { WaitedOn } from '../../model/routes.ts';
import type { StartingLine } from '../host/origins.ts';

/** One turn of the loop in which a request ran, and the wait that led to it. */
export type RequestStep = {
  /** The step that began the wait. Followed back from the last step, these give the critical path. */
  previous: RequestStep | null;
  /** Counts along that path, from 1. */
  index: number;
  turn: number;
  /** When the request's code began and ceased to run in that turn. */
  from: number;
  to: number;
  /** When the wait was over, after which the request only lacked the loop. */
  readyAt: number;
  on: WaitedOn | null;
  peer: string | null;
  origin: StartingLine | null;
  /** The index of the step in which the application made the call. One call can wait several times. */
  askedIn: number;
  /** The number of another request whose work ended the wait, or 0. */
  endedBy: number;
  /** The part of the wait that went on waiting for a free connection. */
  contendedMs: number;
  /** A socket's last writer is only a guess, which the promise that its answer resumes may correct. */
  isGuess: boolean;
  /** The latest line that started something during this step. */
  asked: StartingLine | null;
};

export function firstStep(turn: number, at: number, readyAt: number): RequestStep {
  return {
    previous: null,
    index: 1,
    turn,
    from: at,
    to: at,
    readyAt,
    on: null,
    peer: null,
    origin: null,
    askedIn: 0,
    endedBy: 0,
    contendedMs: 0,
    isGuess: false,
    asked: null,
  };
}

/** The steps that led to `last` since `from`, in order. */
export function criticalPath(last: RequestStep, from: number): RequestStep[] {
  const steps = [last];
  for (let step = last; step.previous && step.from > from; step = step.previous) steps.push(step.previous);
  return steps.reverse();
}
