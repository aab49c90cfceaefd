// Turns a failing run and a passing one into a report.
import { isTimeout, type Session } from '../run/session.ts';
import { type AttemptUnder, needsOf, withLeastLateness } from './least-lateness.ts';
import type { ProgressLine } from './progress.ts';
import { type RaceError, raceError } from './race-error.ts';
import { replayOf } from './replay.ts';
import { scheduleOf } from './schedule-recorder.ts';
import { Shrinker } from './shrink.ts';
import { tellDeviations, withComparison } from './story.ts';
import { ordinary } from './strategies.ts';
import { type LeastLateness, tellNeeds } from './timing-story.ts';
import { endAlike, type FailedTrial, hasFailed, repeat, runTrial, type Trial } from './trial.ts';

/** Shrinking ends at this share of the time that the runner allows, or at one of the other two bounds. */
const SHRINK_SHARE = 0.8;
const MAX_SHRINK_MS = 10_000;
const MAX_SHRINK_RUNS = 2000;

const NOT_AGAIN =
  'The same schedule passed when it ran again. Either the body depends on something that no schedule fixes, ' +
  'such as the real date or a generated key, or state leaks from one run into the next.';
const NO_LONGER = 'A schedule that had passed fails now, so state leaks from one run into the next.';
const ALTERNATES =
  'The ordinary schedule both passed and failed. Either something outside the simulation decides the result, or state ' +
  'leaks from one run into the next.';
const LEAK_ADVICE =
  'Make the variables, files and caches that it uses inside the body, or reset them in the beforeEach and afterEach ' +
  'options. If the replay below fails in a new process, the order is the cause after all.';

/** What is known about a race. Each step improves it, and it can be reported after any. */
class FailureAnalysis {
  failing: FailedTrial;
  story: string;
  isLeak = false;
  needs: LeastLateness | undefined;
  chance: string | undefined;
  readonly #session: Session;
  readonly #progress: ProgressLine;

  constructor(session: Session, progress: ProgressLine, failing: FailedTrial) {
    this.#session = session;
    this.#progress = progress;
    this.failing = failing;
    this.story = `There was no time left to shrink it. It fails when:\n${tellDeviations(failing.recorder)}`;
  }

  async analyse(passing: Trial): Promise<void> {
    const session = this.#session;
    const again = await repeat(session, this.failing);
    if (!hasFailed(again) && !session.touchedOutside) return this.#leak(NOT_AGAIN);
    const plain = await runTrial(session, this.failing.conditions, ordinary);
    // What a run leaves behind, such as a closed connection, often fails the next run and is then made anew.
    if (session.touchedOutside && hasFailed(await repeat(session, plain)) !== hasFailed(plain))
      return this.#leak(ALTERNATES);
    if (!plain.failure) return this.#blameDeviations(plain);
    for (let left = session.triesToRepeat; left > 0; left--)
      if (!hasFailed(await repeat(session, passing))) return this.#blameOrdinary(plain as FailedTrial, passing);
    this.#leak(NO_LONGER);
  }

  #leak(evidence: string): void {
    this.isLeak = true;
    this.story = `${evidence}\n${LEAK_ADVICE}`;
  }

  async #blameDeviations(plain: Trial): Promise<void> {
    const { best, note } = await this.#shrink(this.failing, plain, true);
    this.failing = best as FailedTrial;
    this.story = `It passes in the ordinary schedule, and fails when:\n${tellDeviations(best.recorder)}${note}`;
    if (best.recorder.deviations.length === 0) this.#leak(ALTERNATES);
    else await this.#compareWithNearestPass(best);
  }

  /** With its last deviation a step shorter, a run differs in little but what matters. Failing that, none is left. */
  async #compareWithNearestPass({ conditions, recorder }: Trial): Promise<void> {
    const { deviations } = recorder;
    const last = deviations.at(-1)!;
    for (const kept of [deviations.with(-1, { ...last, count: last.count - 1 }), []]) {
      const other = await runTrial(this.#session, conditions, scheduleOf(kept, 'name'), true);
      if (!other.failure) return void (this.story = withComparison(this.story, recorder, other.recorder));
    }
  }

  async #blameOrdinary(plain: FailedTrial, passing: Trial): Promise<void> {
    this.failing = (await this.#withSites(plain)) as FailedTrial;
    this.needs = { stallMs: 0, latencyMs: 0 };
    this.story = 'It fails in the ordinary schedule, though not in every run.';
    const other = await runTrial(this.#session, passing.conditions, ordinary);
    if (other.failure) {
      const { best, note } = await this.#shrink(passing, other, false);
      if (best.recorder.deviations.length > 0)
        this.story = `It fails in the ordinary schedule, and passes when:\n${tellDeviations(best.recorder)}${note}`;
    } else if (plain.coverage.randomness) {
      this.chance = plain.coverage.randomness;
      this.story = `It fails in the ordinary schedule for some values of ${plain.coverage.randomness}, which the replay repeats.`;
    }
  }

  async #shrink(trial: Trial, plain: Trial, isFailure: boolean): Promise<{ best: Trial; note: string }> {
    const session = this.#session;
    const endMs = Math.min(session.allowedMs * SHRINK_SHARE, session.elapsedMs + MAX_SHRINK_MS);
    let runs = 0;
    let isCutShort = false;
    const attempt: AttemptUnder = async (conditions, schedule) => {
      isCutShort ||= ++runs > MAX_SHRINK_RUNS || session.elapsedMs > endMs;
      if (isCutShort) return undefined;
      this.#progress.show(
        () => `found a race; shrinking it, now at ${shrinker.best.recorder.deviations.length} deviations`,
      );
      return runTrial(session, conditions, schedule);
    };
    const shrinker: Shrinker = new Shrinker(trial, (schedule) => attempt(trial.conditions, schedule));
    await shrinker.shrink(plain);
    // With something real in it, a run that passes does not show that the lateness was too little.
    const isMeasurable = isFailure && !session.touchedOutside;
    const best = isMeasurable ? await withLeastLateness(shrinker.best, attempt) : shrinker.best;
    if (isMeasurable && !isCutShort) this.needs = needsOf(best.conditions);
    const needs = isFailure && this.needs ? tellNeeds(this.needs) : '';
    const note = isCutShort ? '\nShrinking was cut short, so fewer deviations or less lateness may be enough.' : needs;
    return { best: await this.#withSites(best), note };
  }

  /** The search captures no stacks. One more run of the schedule gives the lines. */
  async #withSites(trial: Trial): Promise<Trial> {
    const detailed = await repeat(this.#session, trial, true);
    return endAlike(detailed, trial) ? detailed : trial;
  }
}

export async function reportRace(
  session: Session,
  progress: ProgressLine,
  found: { failing: FailedTrial; passing: Trial; runs: number },
): Promise<RaceError> {
  const { runs } = found;
  const analysis = new FailureAnalysis(session, progress, found.failing);
  await analysis.analyse(found.passing).catch((error: unknown) => {
    if (!isTimeout(error)) throw error;
  });
  const { failing, story, isLeak, needs, chance } = analysis;
  return raceError(session, failing, {
    code: isLeak ? 'LOOPSCOPE_STATE_LEAK' : 'LOOPSCOPE_RACE',
    headline: isLeak ? `Run ${runs} failed, but runs do not repeat` : `Found a race in run ${runs}`,
    story,
    needs,
    chance,
    runs,
    replay: replayOf(session, failing),
    passing: found.passing,
  });
}
