import { type LooseSchedule, type Point, scheduleOf } from './schedule-recorder.ts';
import { LONGEST_HOLD } from './strategies.ts';
import { endAlike, type Trial } from './trial.ts';

/** Runs a schedule. It gives nothing once the time for shrinking is up. */
export type TrySchedule = (schedule: LooseSchedule) => Promise<Trial | undefined>;

type Hold = Point & { count: number };

const totalOf = ({ recorder }: Trial): number => recorder.deviations.reduce((sum, { count }) => sum + count, 0);
const sizeOf = ({ recorder }: Trial): number => recorder.deviations.length;
const isSimpler = (a: Trial, b: Trial): boolean => (sizeOf(a) - sizeOf(b) || totalOf(a) - totalOf(b)) < 0;
const heldFor = (count: number) => (point: Point) => ({ key: point.key, name: point.name, count });

/** Looks for a schedule that ends as `best` does, with the fewest deviations from the ordinary one, then the mildest. */
export class Shrinker {
  best: Trial;
  /** False if the time ran out first. */
  isFinished = true;
  readonly #attempt: TrySchedule;
  readonly #tried = new Set<string>();

  constructor(trial: Trial, attempt: TrySchedule) {
    this.best = trial;
    this.#attempt = attempt;
  }

  /** `ordinary` is the run with no deviations, which ended differently. */
  async shrink(ordinary: Trial): Promise<void> {
    await this.#dropDeviations();
    await this.#shortenHolds();
    await this.#trySingles([...ordinary.recorder.candidates.values()]);
  }

  async #improvesWith(deviations: readonly Hold[], by: keyof Point = 'key'): Promise<boolean> {
    const text = deviations.map((each) => `${each[by]}x${each.count}`).join();
    if (!this.isFinished || this.#tried.has(text)) return false;
    this.#tried.add(text);
    const trial = await this.#attempt(scheduleOf(deviations, by));
    if (!trial) return (this.isFinished = false);
    if (!endAlike(trial, this.best) || !isSimpler(trial, this.best)) return false;
    this.best = trial;
    return true;
  }

  /** Without the others, a deviation may fall elsewhere or need to last longer, so each reading of it gets a try. */
  async #improvesWithOnly(kept: readonly Hold[]): Promise<boolean> {
    return (
      (await this.#improvesWith(kept)) ||
      (await this.#improvesWith(kept, 'name')) ||
      (await this.#improvesWith(kept.map(heldFor(LONGEST_HOLD))))
    );
  }

  /** Delta debugging: drops halves, then quarters, down to single deviations. */
  async #dropDeviations(): Promise<void> {
    let length = Math.ceil(sizeOf(this.best) / 2);
    while (this.isFinished && sizeOf(this.best) > 1) {
      const sizeBefore = sizeOf(this.best);
      for (let end = sizeBefore; end > 0; end = Math.min(end - length, sizeOf(this.best))) {
        const from = Math.max(0, end - length);
        const kept = this.best.recorder.deviations.toSpliced(from, end - from);
        if (kept.length > 0) await this.#improvesWithOnly(kept);
      }
      if (length === 1 && sizeOf(this.best) === sizeBefore) return;
      length = Math.ceil(Math.min(length, sizeOf(this.best)) / 2);
    }
  }

  async #shortenHolds(): Promise<void> {
    for (let index = 0; index < sizeOf(this.best); index++) {
      let tooShort = 0;
      for (;;) {
        const { deviations } = this.best.recorder;
        const deviation = deviations[index];
        const count = deviation ? (tooShort + deviation.count) >> 1 : 0;
        if (!deviation || count <= tooShort || !this.isFinished) break;
        if (!(await this.#improvesWith(deviations.with(index, { ...deviation, count })))) tooShort = count;
      }
    }
  }

  /** One deviation may be enough though it is not among those found. The later it is, the nearer to the fault. */
  async #trySingles(points: Point[]): Promise<void> {
    for (const point of points.toReversed()) {
      const count = sizeOf(this.best) > 1 ? LONGEST_HOLD : totalOf(this.best) - 1;
      if (count <= 0) return;
      if (await this.#improvesWith([heldFor(count)(point)])) await this.#shortenHolds();
    }
  }
}
