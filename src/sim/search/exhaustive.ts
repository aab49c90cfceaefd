import type { Choice, Scheduler } from '../loop/scheduler.ts';

/** The choices of a run that were not the ordinary one: which choice, counted from 0, and the answer. */
export type Departures = readonly (readonly [position: number, answer: number])[];

/** A choice that a run met. Two with the same `state` have the same futures. */
export interface Fork {
  readonly count: number;
  readonly state?: string;
}

export interface Branch {
  readonly departures: Departures;
  /** The state in which the last departure is to be made. */
  readonly state?: string;
}

/** The schedules yet to be tried, those with the fewest departures first. */
export class Frontier {
  size = 1;
  readonly #levels: { branches: Branch[]; taken: number }[] = [{ branches: [{ departures: [] }], taken: 0 }];
  readonly #seen = new Set<string>();

  take(): Branch | undefined {
    const level = this.#levels.find(({ branches, taken }) => taken < branches.length);
    if (level) this.size--;
    return level?.branches[level.taken++];
  }

  /** `forks` are the choices that a run met after its last departure. From a state met before, nothing is new. */
  expand({ departures }: Branch, forks: readonly Fork[]): void {
    let position = (departures.at(-1)?.[0] ?? -1) + 1;
    const level = (this.#levels[departures.length + 1] ??= { branches: [], taken: 0 });
    for (const { count, state } of forks) {
      if (state !== undefined && this.#seen.size === this.#seen.add(state).size) return;
      for (let answer = 1; answer < count; answer++) {
        level.branches.push({ departures: [...departures, [position, answer]], state });
      }
      this.size += count - 1;
      position++;
    }
  }
}

/** Makes the given departures, and notes the choices that come after them. */
export class BranchScheduler implements Scheduler {
  readonly forks: Fork[] = [];
  /** The run did not reach the choice that it was sent to change. */
  #hasDiverged = false;
  readonly #branch: Branch;
  readonly #stateAt: (choice: Choice) => string | undefined;
  readonly #maxForks: number;
  #position = 0;
  #departed = 0;

  constructor(branch: Branch, stateAt: (choice: Choice) => string | undefined = () => undefined, maxForks = Infinity) {
    this.#branch = branch;
    this.#stateAt = stateAt;
    this.#maxForks = maxForks;
  }

  get hasDiverged(): boolean {
    return this.#hasDiverged || this.#departed < this.#branch.departures.length;
  }

  choose(choice: Choice): number {
    const { departures, state } = this.#branch;
    const position = this.#position++;
    const count = choice.alternatives.length;
    const departure = departures[this.#departed];
    if (!departure && this.forks.length < this.#maxForks) this.forks.push({ count, state: this.#stateAt(choice) });
    if (departure?.[0] !== position) return 0;
    const isLast = ++this.#departed === departures.length;
    this.#hasDiverged ||= departure[1] >= count || (isLast && state !== undefined && state !== this.#stateAt(choice));
    return departure[1] < count ? departure[1] : 0;
  }
}
