import type { Choice, Scheduler } from '../loop/scheduler.ts';

interface Branching {
  /** Tells one choice from another, to notice a body that does not repeat itself. */
  readonly mark: number;
  readonly width: number;
  readonly children: (Branching | typeof DONE | undefined)[];
  unfinished: number;
}

const DONE = Symbol('every schedule below has run');

/** A space with more choices than this will not be covered, so there is no point in remembering them. */
const MAX_BRANCHINGS = 20_000;

const markOf = ({ alternatives }: Choice): number => alternatives.reduce((sum, { key }) => sum + key + 1, 0);
const branching = (mark: number, width: number): Branching => ({
  mark,
  width,
  children: [],
  unfinished: width,
});

/**
 * The choices that all runs so far have made. It steers a strategy away from schedules that have been tried, so a
 * small space is searched exhaustively, in the order that the strategies prefer.
 */
export class ScheduleTree {
  #root = branching(0, 1);
  #size = 0;
  #path: [Branching, number][] = [];
  #isLost = false;

  get isExhausted(): boolean {
    return this.#root.unfinished === 0;
  }

  steer(strategy: Scheduler): Scheduler {
    if (this.isExhausted) this.#clear();
    this.#path = [[this.#root, 0]];
    return { choose: (choice) => this.#step(choice, strategy.choose(choice)) };
  }

  #step(choice: Choice, preferred: number): number {
    if (this.#isLost || this.#size > MAX_BRANCHINGS) return preferred;
    const [parent, taken] = this.#path.at(-1)!;
    const mark = markOf(choice);
    if (!parent.children[taken]) this.#size++;
    const node = (parent.children[taken] ??= branching(mark, choice.alternatives.length)) as Branching;
    this.#isLost = node.mark !== mark || node.width !== choice.alternatives.length;
    if (this.#isLost) return preferred;
    let index = preferred;
    while (node.children[index] === DONE) index = (index + 1) % node.width;
    this.#path.push([node, index]);
    return index;
  }

  endRun(): void {
    if (this.#size > MAX_BRANCHINGS) return void (this.#root = branching(0, 1));
    const [last, taken] = this.#path.at(-1)!;
    // The same choices led somewhere else this time, as when the first run filled a cache.
    if (this.#isLost || last.children[taken]) return this.#clear();
    for (const [node, index] of this.#path.toReversed()) {
      node.children[index] = DONE;
      if (--node.unfinished > 0) break;
    }
  }

  #clear(): void {
    this.#root = branching(0, 1);
    this.#size = 0;
    this.#isLost = false;
  }
}
