import type { RouteQueue } from './backlog.ts';

/** A queue must stand this long to be overload, so that a shorter burst is served whole. */
const STANDING_MS = 1000;
const STANDING_JOBS = 8;
/** At 70% load, chance very rarely makes a queue this many jobs long. */
const CHANCE_JOBS = 15;
/** A queue that shrinks by less than this share of the time that passes is not clearing. */
const MIN_DRAIN_RATE = 0.15;
/** A queue of fewer jobs than this is never overload, and is served in order. */
const SHORT_QUEUE_JOBS = 5;
/**
 * Newer requests may overtake the oldest until it has waited this many times the queue's length in time. Served in
 * order, the last one would wait for that length anyway, so overtaking adds little to the longest wait.
 */
const OVERTAKING_FACTOR = 1.6;
/** A change in a queue by this many jobs may well be chance. */
const FEW_JOBS = 3;
/** Overload ends once the loop has had this much time to spare. */
const RECOVERY_MS = 200;
const RECOVERY_JOBS = 6;
/** The limit on any wait is at least this many jobs. */
const MAX_WAIT_JOBS = 12;
/** Under overload, the limit on a wait grows while the loop is idle for more than this share of the time. */
const IDLE_SHARE = 0.03;
/** That limit stays between these multiples of `maxDelayMs`. */
const [LEAST_PATIENCE, MOST_PATIENCE] = [0.25, 2];

export type OverloadLimits = { maxDelayMs: number; maxWaitMs: number };

export type Review = {
  elapsedMs: number;
  /** The work that has been done since the last review, and the time that was left over. */
  capacityMs: number;
  idleMs: number;
  /** How long the oldest request has waited. */
  oldestMs: number;
  /** How long it would take to serve all that wait. */
  workMs: number;
  jobMs: number;
  /** Whether the kernel may hold requests that have not been counted. */
  isAccepting: boolean;
  routes: RouteQueue<unknown>[];
};

/**
 * Decides how long requests may wait, and in which order they go. As in CoDel, a long wait is overload only if it
 * lasts: the queue after a stall or a burst is as long, but shrinks.
 */
export class Overload {
  active = false;
  /** See `LoopMeter.review`. */
  jobMs = 0;
  /** Newest first keeps answers quick while a queue grows, before it is known whether any must be rejected. */
  newestFirst = false;

  readonly #limits: OverloadLimits;
  /** How long the wait has been above `maxDelayMs`. */
  #standingMs = 0;
  /** How far the queue has shrunk from its peak, beyond `MIN_DRAIN_RATE`. */
  #drainedMs = 0;
  /** A rank's slack is the time that the loop would have had to spare of late, had it served no worse rank. */
  #ranks = new Map<number, { slackMs: number; isExcess: boolean }>();
  /** The time that the loop has had to spare, less the work rejected, since overload began. */
  #slackMs = 0;
  /** How long a request that there is no time for is kept, in case the loop has nothing newer to do. */
  #patienceMs = 0;

  constructor(limits: OverloadLimits) {
    this.#limits = limits;
  }

  /** Whether the route is among those that there is no time for. */
  isExcess(route: RouteQueue<unknown>): boolean {
    return this.#ranks.get(route.rank)?.isExcess ?? false;
  }

  waitLimitMs(route: RouteQueue<unknown>): number {
    const { maxWaitMs } = this.#limits;
    if (!this.active || !this.isExcess(route)) {
      return Math.max(maxWaitMs, MAX_WAIT_JOBS * this.jobMs * (this.newestFirst ? OVERTAKING_FACTOR : 1));
    }
    // A costly request is kept a little longer, to fill the next gap between cheap ones.
    return Math.max(this.#patienceMs, 0.75 * route.costMs);
  }

  review({ elapsedMs, capacityMs, idleMs, oldestMs, workMs, jobMs, isAccepting, routes }: Review): void {
    const { maxDelayMs } = this.#limits;
    this.jobMs = jobMs;
    const marginMs = MIN_DRAIN_RATE * elapsedMs;
    const surplusMs = this.#updateRanks(routes, capacityMs - marginMs);
    this.#slackMs = Math.max(0, this.#slackMs + surplusMs + marginMs);
    const hasEmptied = oldestMs < elapsedMs;
    this.#drainedMs = hasEmptied ? 0 : Math.max(0, this.#drainedMs + surplusMs);
    const queueMs = Math.max(oldestMs, workMs);
    this.#standingMs = !hasEmptied && queueMs > maxDelayMs ? this.#standingMs + elapsedMs : 0;
    const isLong = queueMs > SHORT_QUEUE_JOBS * jobMs;

    if (this.active) this.active = this.#slackMs < Math.max(RECOVERY_MS, RECOVERY_JOBS * jobMs);
    else if (isLong && this.#isLasting(queueMs)) {
      this.active = true;
      this.#slackMs = 0;
    }
    const patienceMs = this.active ? this.#patienceMs + (idleMs - IDLE_SHARE * elapsedMs) / 2 : 0;
    this.#patienceMs = Math.min(Math.max(patienceMs, LEAST_PATIENCE * maxDelayMs), MOST_PATIENCE * maxDelayMs);
    const isNearPeak = isAccepting || this.#drainedMs < Math.max(maxDelayMs, FEW_JOBS * jobMs);
    const isGrowing = isLong && isNearPeak && oldestMs < OVERTAKING_FACTOR * workMs;
    this.newestFirst = this.active || (isGrowing && oldestMs > Math.max(maxDelayMs / 4, FEW_JOBS * jobMs));
  }

  /** Whether the queue has stood for long, is not clearing, and is longer than chance explains. */
  #isLasting(queueMs: number): boolean {
    if (this.#drainedMs > 0 || this.#standingMs <= Math.max(STANDING_MS, STANDING_JOBS * this.jobMs)) return false;
    return queueMs + MIN_DRAIN_RATE * this.#standingMs > CHANCE_JOBS * this.jobMs;
  }

  /** Returns the capacity, less all the work that arrived. */
  #updateRanks(routes: RouteQueue<unknown>[], capacityMs: number): number {
    const { maxDelayMs, maxWaitMs } = this.#limits;
    const earlier = this.#ranks;
    this.#ranks = new Map();
    routes.sort((a, b) => a.rank - b.rank);
    let surplusMs = capacityMs;
    let largestMs = 0;
    let waitingMs = 0;
    for (const [index, route] of routes.entries()) {
      surplusMs -= route.arrived * route.costMs;
      route.arrived = 0;
      waitingMs += route.entries.length * route.costMs;
      largestMs = Math.max(largestMs, route.cost.largestMs);
      if (routes[index + 1]?.rank === route.rank) continue;
      // Chance alone can give a rank this much slack, or take it away.
      const chanceMs = Math.max(maxDelayMs, FEW_JOBS * Math.min(this.jobMs, largestMs));
      const isFavoured = route.priority > (routes.at(-1)?.priority ?? 0);
      const fullMs = 3 * chanceMs + this.jobMs + (isFavoured ? maxWaitMs : 0);
      // If there is overload at all, the worst rank is part of it.
      const isWorst = index === routes.length - 1;
      const earlierMs = earlier.get(route.rank)?.slackMs ?? (isWorst ? 0 : fullMs);
      const slackMs = Math.min(Math.max(0, earlierMs + surplusMs), fullMs);
      // What a burst has left behind would delay every later request of its route.
      this.#ranks.set(route.rank, { slackMs, isExcess: isWorst || slackMs < chanceMs || waitingMs > fullMs });
    }
    return surplusMs;
  }
}
