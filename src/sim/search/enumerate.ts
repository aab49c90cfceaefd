import type { Choice, Schedule, Scheduler } from '../loop/scheduler.ts';

/** A choice that a run met. Two with the same `state` have the same futures. */
export interface Fork {
  readonly count: number;
  readonly state?: string;
}

export interface Branch extends Schedule {
  readonly by: 'position';
  /** The state in which the last deviation is to be made. */
  readonly state?: string;
}

export const ORDINARY_BRANCH: Branch = { by: 'position', deviations: [] };

/** The schedules yet to be tried, those with the fewest deviations first. */
export class Frontier {
  size = 1;
  readonly #levels: { branches: Branch[]; taken: number }[] = [{ branches: [ORDINARY_BRANCH], taken: 0 }];
  readonly #seen = new Set<string>();

  take(): Branch | undefined {
    const level = this.#levels.find(({ branches, taken }) => taken < branches.length);
    if (level) this.size--;
    return level?.branches[level.taken++];
  }

  /** `forks` are the choices that a run met after its last deviation. From a state met before, nothing is new. */
  expand({ deviations }: Branch, forks: readonly Fork[]): void {
    let position = (deviations.at(-1)?.point ?? -1) + 1;
    const level = (this.#levels[deviations.length + 1] ??= { branches: [], taken: 0 });
    for (const { count, state } of forks) {
      if (state !== undefined && this.#seen.size === this.#seen.add(state).size) return;
      for (let answer = 1; answer < count; answer++) {
        level.branches.push({ by: 'position', deviations: [...deviations, { point: position, count: answer }], state });
      }
      this.size += count - 1;
      position++;
    }
  }
}

/** Makes the given deviations, and notes the choices that come after them. */
export class BranchScheduler implements Scheduler {
  readonly forks: Fork[] = [];
  /** The run did not reach the choice that it was sent to change. */
  #hasDiverged = false;
  readonly #branch: Branch;
  readonly #stateAt: (choice: Choice) => string | undefined;
  readonly #maxForks: number;
  #position = 0;
  #deviated = 0;

  constructor(branch: Branch, stateAt: (choice: Choice) => string | undefined = () => undefined, maxForks = Infinity) {
    this.#branch = branch;
    this.#stateAt = stateAt;
    this.#maxForks = maxForks;
  }

  get hasDiverged(): boolean {
    return this.#hasDiverged || this.#deviated < this.#branch.deviations.length;
  }

  choose(choice: Choice): number {
    const { deviations, state } = this.#branch;
    const position = this.#position++;
    const count = choice.alternatives.length;
    const deviation = deviations[this.#deviated];
    if (!deviation && this.forks.length < this.#maxForks) this.forks.push({ count, state: this.#stateAt(choice) });
    if (deviation?.point !== position) return 0;
    const isLast = ++this.#deviated === deviations.length;
    this.#hasDiverged ||=
      deviation.count >= count || (isLast && state !== undefined && state !== this.#stateAt(choice));
    return deviation.count < count ? deviation.count : 0;
  }
}
