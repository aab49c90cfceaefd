import type { Choice, Scheduler } from '../loop/scheduler.ts';

/** A branching is these fields, then one cell for each alternative: the branching below it, `UNSEEN` or `DONE`. */
const FIELD = { mark: 0, width: 1, unfinished: 2, children: 3 } as const;
const ROOT = 0;
const UNSEEN = 0;
/** Every schedule below has run. */
const DONE = -1;

/** About 20,000 choices. A space with more will not be covered, so there is no point in remembering them. */
const CELLS = 128 * 1024;

/** Tells one choice from another, to notice a body that does not repeat itself. */
const markOf = ({ alternatives }: Choice): number => alternatives.reduce((sum, { key }) => (sum + key + 1) | 0, 0);

/**
 * The choices that all runs so far have made. It steers a strategy away from schedules that have been tried, so a
 * small space is searched exhaustively, in the order that the strategies prefer. One array holds it all, so a long
 * search takes no more memory than a short one.
 */
export class ScheduleTree {
  readonly #cells = new Int32Array(CELLS);
  #used = 0;
  /** Each branching of this run, with the cell of the alternative that it took. */
  #path: [branching: number, taken: number][] = [];
  #isLost = false;
  #isFull = false;

  constructor() {
    this.#clear();
  }

  get isExhausted(): boolean {
    return this.#cells[ROOT + FIELD.unfinished] === 0;
  }

  steer(strategy: Scheduler): Scheduler {
    if (this.isExhausted) this.#clear();
    this.#path = [[ROOT, ROOT + FIELD.children]];
    return { choose: (choice) => this.#step(choice, strategy.choose(choice)) };
  }

  #step(choice: Choice, preferred: number): number {
    const cells = this.#cells;
    const width = choice.alternatives.length;
    this.#isFull ||= this.#used + FIELD.children + width > CELLS;
    if (this.#isLost || this.#isFull) return preferred;
    const [, taken] = this.#path.at(-1)!;
    const mark = markOf(choice);
    if (cells[taken] === UNSEEN) cells[taken] = this.#add(mark, width);
    const branching = cells[taken]!;
    this.#isLost = cells[branching + FIELD.mark] !== mark || cells[branching + FIELD.width] !== width;
    if (this.#isLost) return preferred;
    let index = preferred;
    while (cells[branching + FIELD.children + index] === DONE) index = (index + 1) % width;
    this.#path.push([branching, branching + FIELD.children + index]);
    return index;
  }

  endRun(): void {
    if (this.#isFull) return;
    const cells = this.#cells;
    const [, last] = this.#path.at(-1)!;
    // The same choices led somewhere else this time, as when the first run filled a cache.
    if (this.#isLost || cells[last] !== UNSEEN) return this.#clear();
    for (const [branching, taken] of this.#path.toReversed()) {
      cells[taken] = DONE;
      if (--cells[branching + FIELD.unfinished]! > 0) break;
    }
  }

  #add(mark: number, width: number): number {
    const branching = this.#used;
    this.#cells[branching + FIELD.mark] = mark;
    this.#cells[branching + FIELD.width] = this.#cells[branching + FIELD.unfinished] = width;
    this.#used += FIELD.children + width;
    return branching;
  }

  #clear(): void {
    this.#cells.fill(UNSEEN, 0, this.#used);
    this.#used = 0;
    this.#isLost = false;
    this.#add(0, 1);
  }
}
