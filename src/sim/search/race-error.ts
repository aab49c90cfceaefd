import { inspect } from 'node:util';
import { LoopscopeError } from '../../model/errors.ts';
import type { Failure } from '../run/run-outcome.ts';
import type { Session } from '../run/session.ts';
import { tellCallbacks } from './story.ts';
import type { LeastLateness } from './timing-story.ts';
import type { FailedTrial, Trial } from './trial.ts';

/** A failure that depends on the schedule. Its `cause` is the test's own error. */
export class RaceError extends LoopscopeError {
  /** The number of the run that first failed. */
  declare readonly runs: number;
  /** Repeats the failure, as the `replay` option or as `LOOPSCOPE_REPLAY`. */
  declare readonly replay: string;
  /** Something outside the simulation took part, so a replay may go another way. */
  declare readonly bestEffort: boolean;
}

const HOW_IT_FAILED: Partial<Record<Failure['kind'], string>> = {
  rejection: 'Unhandled rejection: ',
  exception: 'Uncaught exception: ',
};

export function tellFailure({ kind, error }: Failure): string {
  const { message } = Object(error) as { message?: unknown };
  return `${HOW_IT_FAILED[kind] ?? ''}${typeof message === 'string' && message ? message.trimEnd() : inspect(error)}`;
}

export interface Account {
  readonly code?: 'LOOPSCOPE_RACE' | 'LOOPSCOPE_STATE_LEAK';
  readonly headline: string;
  readonly story: string;
  /** Absent where it could not be measured. */
  readonly needs?: LeastLateness;
  /** The source of the random values that decide it, if order does not. */
  readonly chance?: string;
  readonly runs: number;
  readonly replay: string;
  readonly passing?: Trial;
}

export type RaceEvidence = Account & { readonly failing: FailedTrial };

/** Kept beside the error, as runners print an error's own properties. */
export const evidenceOf = new WeakMap<RaceError, RaceEvidence>();

export function raceError(session: Session, trial: FailedTrial, account: Account): RaceError {
  const { code = 'LOOPSCOPE_RACE', headline, story, runs, replay } = account;
  const bestEffort = session.touchedOutside;
  const how = bestEffort ? 'Replay it (best-effort, as something outside the simulation took part)' : 'Replay it';
  const message = [
    `${headline}: ${tellFailure(trial.failure)}`,
    story,
    `The last callbacks before the failure:\n${tellCallbacks(trial.recorder.recent, trial.recorder)}`,
    `${how} with LOOPSCOPE_REPLAY set to this string, or with the option\n  { replay: '${replay}' }`,
  ].join('\n\n');
  const error = new RaceError(code, message, { cause: trial.failure.error });
  evidenceOf.set(error, { ...account, failing: trial });
  return Object.assign(error, { runs, replay, bestEffort });
}
