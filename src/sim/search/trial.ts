import type { Loop } from '../loop/loop.ts';
import type { Scheduler } from '../loop/scheduler.ts';
import type { Failure, RunOutcome } from '../run/run-outcome.ts';
import type { RunPlan } from '../run/run-plan.ts';
import type { Session } from '../run/session.ts';
import type { TimeBounds } from '../run/test.ts';
import { type LooseSchedule, ScheduleRecorder } from './schedule-recorder.ts';

export type Conditions = Pick<RunPlan, keyof TimeBounds | 'maxCallbacks' | 'createClock'> & { readonly seed: number };

/** A run, with all that is needed to repeat it. */
export interface Trial extends RunOutcome {
  readonly conditions: Conditions;
  readonly recorder: ScheduleRecorder;
}

export type FailedTrial = Trial & { readonly failure: Failure };

export const hasFailed = (trial: Trial): trial is FailedTrial => trial.failure !== undefined;

export async function runTrial(
  session: Session,
  conditions: Conditions,
  guide: Scheduler | LooseSchedule | ScheduleRecorder,
  withSites = false,
): Promise<Trial> {
  const recorder = guide instanceof ScheduleRecorder ? guide : new ScheduleRecorder(guide);
  const watch = (loop: Loop) => recorder.watch(loop);
  const outcome = await session.run({ ...conditions, scheduler: recorder, watch, withSites });
  return Object.assign(outcome, { conditions, recorder });
}

export const repeat = (session: Session, { conditions, recorder }: Trial, withSites = false): Promise<Trial> =>
  runTrial(session, conditions, recorder.schedule, withSites);

/** Messages hold paths and values that change from run to run, so failures are compared by where they were raised. */
function signatureOf({ failure }: Trial): string {
  if (!failure) return 'passed';
  if (failure.kind === 'deadlock' || failure.kind === 'endless') return failure.kind;
  const { name, code, stack } = Object(failure.error) as Record<string, unknown>;
  return [failure.kind, name, code, /^\s+at .*?(:\d+:\d+)/m.exec(String(stack))?.[1]].join();
}

export const endAlike = (a: Trial, b: Trial): boolean => signatureOf(a) === signatureOf(b);
