// Runs a race once more in full detail, beside a schedule that passes, for the page that steps through them.
import type { Explanation, Order } from '../../model/trace.ts';
import { together } from '../loop/observer.ts';
import type { Choice } from '../loop/scheduler.ts';
import type { Session } from '../run/session.ts';
import { TraceRecorder } from '../trace/recorder.ts';
import { type RaceEvidence, tellFailure } from './race-error.ts';
import { type LooseSchedule, scheduleOf, ScheduleRecorder } from './schedule-recorder.ts';
import type { Conditions } from './trial.ts';

/** An order whose output is the test's result. */
async function traced(session: Session, conditions: Conditions, schedule: LooseSchedule): Promise<Order> {
  const recorder = new ScheduleRecorder(schedule);
  let tracer!: TraceRecorder;
  const { failure } = await session.run({
    ...conditions,
    withSites: true,
    watch: (loop) => together([recorder.watch(loop), (tracer = new TraceRecorder(loop))]),
    scheduler: {
      choose(choice: Choice) {
        const index = recorder.choose(choice);
        if (index > 0) tracer.chose(choice, index);
        return index;
      },
    },
  });
  const trace = tracer.finish();
  const result = failure ? `Failed: ${tellFailure(failure)}`.trimEnd().split('\n') : ['Passed.'];
  for (const text of result) trace.output.push({ step: trace.steps.length - 1, stream: 'stdout', text });
  return { stdout: result, stderr: [], exitCode: failure ? 1 : 0, trace };
}

/** The failing run, then a passing one if any is known. Undefined if the failure did not repeat. */
export async function traceRace(
  session: Session,
  { failing, passing, runs }: RaceEvidence,
): Promise<Explanation | undefined> {
  let failed: Order | undefined;
  for (let left = session.triesToRepeat; left > 0 && !failed?.exitCode; left--)
    failed = await traced(session, failing.conditions, failing.recorder.schedule);
  if (!failed?.exitCode) return undefined;
  // The ordinary schedule is the nearest to a shrunk failure, so it makes the clearest comparison.
  let other = await traced(session, failing.conditions, scheduleOf([], 'name'));
  if (other.exitCode !== 0 && passing) other = await traced(session, passing.conditions, passing.recorder.schedule);
  const orders = other.exitCode === 0 ? [failed, other] : [failed];
  return { script: '', nodeVersion: process.versions.node, complete: false, schedules: runs, stallMs: 0, orders };
}
