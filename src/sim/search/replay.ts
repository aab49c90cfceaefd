import { LoopscopeError } from '../../model/errors.ts';
import { DEFAULT_STALL_MS } from '../loop/clock.ts';
import type { Loop } from '../loop/loop.ts';
import { NODE_MAJOR } from '../node/versions.ts';
import type { Session } from '../run/session.ts';
import { DEFAULT_MAX_CALLBACKS } from '../run/test.ts';
import { greatestOf } from '../run/time-model.ts';
import { strideOf } from './checksums.ts';
import { Format1Clock } from './format-1-clock.ts';
import { raceError, tellFailure } from './race-error.ts';
import { decodeReplay, encodeReplay, hashTestName, type Replay } from './replay-string.ts';
import { type Ran, ScheduleRecorder } from './schedule-recorder.ts';
import { tellCallbacks, tellDeviations } from './story.ts';
import { type FailedTrial, hasFailed, runTrial, type Trial } from './trial.ts';

/** What the outside world does differs from run to run, so a replay that involves it gets more chances. */
const BEST_EFFORT_ATTEMPTS = 10;

/** The replay that this call is asked for, by its option or else by the environment. */
export function wantedReplay(session: Session, option: string | undefined): string | undefined {
  const text = option === undefined && session.test.realm.process.env.LOOPSCOPE_REPLAY;
  if (!text) return option;
  const { test } = decodeReplay(text);
  if (test === 0 || session.testName === undefined || test === hashTestName(session.testName)) return text;
  process.stderr.write(
    `loopscope: LOOPSCOPE_REPLAY is from another test than "${session.testName}", which runs as usual.\n`,
  );
  return undefined;
}

export function replayOf(session: Session, { conditions, recorder, failure }: FailedTrial): string {
  const { checksums, schedule } = recorder;
  return encodeReplay({
    nodeMajor: NODE_MAJOR,
    test: hashTestName(session.testName),
    seed: conditions.seed,
    maxLatencies: conditions.maxLatencies,
    maxStallMs: conditions.maxStallMs,
    isBestEffort: session.touchedOutside,
    isEndless: failure.kind === 'endless',
    callbacks: checksums.length,
    marks: [...checksums.marks, checksums.mark],
    deviations: schedule.deviations,
  });
}

interface Attempt {
  readonly trial: Trial;
  /** Where it left the recorded run, in words. */
  readonly divergence: string | undefined;
}

const around = (recent: Ran[]) => `The last callbacks up to there:\n${tellCallbacks(recent)}`;

async function follow(session: Session, replay: Replay): Promise<Attempt> {
  const { seed, maxLatencies, maxStallMs, callbacks, marks, deviations, isEndless } = replay;
  const recorder = new ScheduleRecorder({ deviations, by: 'name' });
  const { checksums } = recorder;
  const stride = strideOf(callbacks);
  let divergence: string | undefined;
  recorder.onCallback = () => {
    const { length } = checksums;
    if (divergence || (isEndless && length > callbacks)) return;
    const expected =
      length === callbacks ? marks.at(-1) : length % stride === 0 ? marks[length / stride - 1] : checksums.mark;
    const from = length - ((length - 1) % stride);
    if (length > callbacks)
      divergence = `after callback ${callbacks}, where the recorded run failed and this one went on`;
    else if (expected !== checksums.mark)
      divergence = `${from === length ? 'at callback' : `between callbacks ${from} and`} ${length} of ${callbacks}`;
    if (divergence) divergence += `. ${around(recorder.recent)}`;
  };
  const maxCallbacks = isEndless ? callbacks : callbacks + DEFAULT_MAX_CALLBACKS;
  const createClock =
    maxStallMs === undefined ? (loop: Loop) => new Format1Clock(loop, greatestOf(maxLatencies)) : undefined;
  const conditions = { seed, maxLatencies, maxStallMs: maxStallMs ?? DEFAULT_STALL_MS, maxCallbacks, createClock };
  const trial = await runTrial(session, conditions, recorder, true);
  if (checksums.length < callbacks)
    divergence ??= `after callback ${checksums.length} of ${callbacks}, where this run ended. ${around(recorder.recent)}`;
  if (!trial.failure)
    divergence ??= `at its last callback: the order was the same, but the body passed. ${around(recorder.recent)}`;
  return { trial, divergence };
}

function diverged({ trial, divergence }: Attempt, { nodeMajor, isBestEffort }: Replay): LoopscopeError {
  const { failure } = trial;
  let why = 'The code has changed since, or the recorded run depended on state that earlier runs had left.';
  if (isBestEffort) why = `This replay is best-effort, as something outside the simulation took part. Or else: ${why}`;
  if (nodeMajor !== NODE_MAJOR) why = `It was recorded on Node ${nodeMajor}, and this is Node ${NODE_MAJOR}.`;
  const message = [
    `The replay diverged ${divergence}`,
    failure ? `The body failed all the same: ${tellFailure(failure)}` : 'The body passed, which does not show a fix.',
    `${why} Remove the replay and run explore() to search again.`,
  ].join('\n\n');
  return new LoopscopeError('LOOPSCOPE_REPLAY_DIVERGED', message, failure && { cause: failure.error });
}

/** Always rejects: with the recorded failure, or with where this run went another way. */
export async function replayFailure(session: Session, text: string): Promise<never> {
  const replay = decodeReplay(text);
  if (replay.isBestEffort) session.coverage.outside ??= 'something outside the recorded run';
  let first: Attempt | undefined;
  // The failure may have come in a later run, when lazy modules were loaded and caches full. So may a second attempt.
  for (let runs = 1; runs <= (replay.isBestEffort ? BEST_EFFORT_ATTEMPTS : 2); runs++) {
    const attempt = await follow(session, replay);
    const { trial, divergence } = attempt;
    first ??= attempt;
    if (!hasFailed(trial) || (divergence && !replay.isBestEffort)) continue;
    const story =
      trial.recorder.deviations.length > 0
        ? `It fails when:\n${tellDeviations(trial.recorder)}`
        : 'It fails in the ordinary schedule.';
    throw raceError(session, trial, { headline: 'Replayed a race', story, runs, replay: text });
  }
  throw diverged(first!, replay);
}
