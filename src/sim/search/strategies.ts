import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { type Alternative, type Choice, mix, type Scheduler, WAIT } from '../loop/scheduler.ts';

/** The most times that one operation is passed over. A loop that spins would otherwise never see it arrive. */
export const LONGEST_HOLD = 2000;

class Chance {
  readonly #generator;

  constructor(seed: number) {
    this.#generator = xoroshiro128plus(mix(mix(0, seed), 0));
    // Its first numbers are little more than the seed.
    for (let skipped = 0; skipped < 4; skipped++) this.#generator.next();
  }

  fraction(): number {
    return uniformFloat64(this.#generator);
  }

  below(count: number): number {
    return Math.floor(this.fraction() * count);
  }

  /** The first of `count` with probability `1 - rate`, or else any other. */
  deviate(rate: number, count: number): number {
    return this.fraction() < rate ? 1 + this.below(count - 1) : 0;
  }
}

export const ordinary: Scheduler = { choose: () => 0 };

/** Every choice is a throw of the dice. How often it deviates differs from run to run, as races need few or many. */
export function randomOrder(seed: number): Scheduler {
  const chance = new Chance(seed);
  const rate = 0.3 + 0.4 * chance.fraction();
  return { choose: ({ alternatives }) => chance.deviate(rate, alternatives.length) };
}

/**
 * PCT (Burckhardt and others, 2010). Each chain of operations has a random priority and the highest goes first, so one
 * chain can get far ahead of another. At a few random steps the leader drops to the bottom. Waiting is a chain too.
 */
export function byPriority(seed: number, steps: number): Scheduler {
  const chance = new Chance(seed);
  const changes = new Set(Array.from({ length: 1 + chance.below(3) }, () => chance.below(steps)));
  const priorities = new Map<number, number>();
  let step = 0;
  let waits = 0;
  const priorityOf = ({ chain }: Alternative): number => {
    if (!priorities.has(chain)) priorities.set(chain, chance.fraction());
    return priorities.get(chain)!;
  };
  const leaderOf = (alternatives: readonly Alternative[]): number => {
    const ranks = alternatives.map(priorityOf);
    return ranks.reduce((best, rank, index) => (rank > ranks[best]! ? index : best), 0);
  };
  return {
    choose({ kind, alternatives }) {
      const isChange = changes.has(step++);
      if (kind !== 'io') return chance.deviate(0.3, alternatives.length);
      const leader = alternatives[leaderOf(alternatives)]!;
      if (leader === WAIT) waits++;
      if (isChange || (leader === WAIT && waits > LONGEST_HOLD)) priorities.set(leader.chain, -step);
      return leaderOf(alternatives);
    },
  };
}

/** The ordinary schedule, except that whatever is due at `delayedStep` is put off for as long as it can be. */
export function oneLongDelay(seed: number, delayedStep: number): Scheduler {
  const chance = new Chance(seed);
  let step = 0;
  let victim: Alternative | undefined;
  let holdsLeft = LONGEST_HOLD;
  return {
    choose({ kind, alternatives }: Choice) {
      if (step++ === delayedStep) {
        if (kind !== 'io') return chance.deviate(1, alternatives.length);
        victim = alternatives[0];
      }
      // A slow job may have done its work early, and be late only in saying so.
      if (kind === 'effect') return alternatives[1] === victim ? chance.below(2) : 0;
      return kind === 'io' && victim !== WAIT && alternatives[0] === victim && holdsLeft-- > 0 ? 1 : 0;
    },
  };
}

/** `strategy` decides the order, and I/O takes no time. */
export const instantly = (strategy: Scheduler): Scheduler => ({
  choose: (choice) => (choice.kind === 'duration' ? 0 : strategy.choose(choice)),
});

/** `strategy` decides the order, and a few of the `steps` take time. */
export function withIoLatency(strategy: Scheduler, seed: number, steps: number): Scheduler {
  const chance = new Chance(~seed);
  const rate = Math.min(0.7, (1 + chance.below(6)) / Math.max(1, steps));
  return {
    choose: (choice) =>
      choice.kind === 'duration' ? chance.deviate(rate, choice.alternatives.length) : strategy.choose(choice),
  };
}

/** Multiples of this, taken modulo 1, spread evenly however many there are. */
const GOLDEN = (Math.sqrt(5) - 1) / 2;

/** The strategy for run number `index` of a search, given about how many choices a run has. */
export function strategyFor(index: number, seed: number, steps: number): Scheduler {
  if (index === 0) return ordinary;
  const turn = index % 5;
  if (turn === 1 || turn === 3) return randomOrder(seed);
  if (turn === 2) return byPriority(seed, steps);
  return oneLongDelay(seed, Math.floor(((index * GOLDEN) % 1) * steps));
}
