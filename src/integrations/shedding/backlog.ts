import Denque from 'denque';
import { Cost } from './cost.ts';

export const MAX_ROUTES = 256;
/** Routes whose costs are within about this factor rank alike, so that noise starves none of them. */
const COST_CLASS_FACTOR = 4;
const CHEAPEST_CLASS_MS = 0.5;
const COST_CLASSES = 16;
/** A route that is always rejected is never measured, so its rank improves until it gets another try. */
const COST_HALF_LIFE_MS = 5000;
/** A route takes part in the ranking until it has had no request for this long, plus this many of its jobs. */
const ACTIVE_MS = 1000;
const ACTIVE_JOBS = 8;

export type Entry<Item> = { item: Item; route: RouteQueue<Item>; since: number; serial: number };

/** The waiting requests of one route and priority, oldest first, and what is known about them. */
export class RouteQueue<Item> {
  readonly entries = new Denque<Entry<Item>>();
  readonly cost = new Cost();
  readonly priority: number;
  /** Under overload, a lower rank is served first. */
  rank = 0;
  costMs = 0;
  /** Requests that have come since the last review. */
  arrived = 0;
  lastArrivalAt = 0;

  constructor(priority: number) {
    this.priority = priority;
  }
}

/** The requests that wait, by route. */
export class Backlog<Item> {
  size = 0;
  /** What routes cost when they are first seen. It stands in for paths that never repeat. */
  readonly #newRouteCost = new Cost();
  /** Least recently used first. */
  readonly #routes = new Map<string, RouteQueue<Item>>();
  readonly #waiting = new Set<RouteQueue<Item>>();
  #serial = 0;

  /** The routes that have had a request of late. */
  activeRoutes(now: number): RouteQueue<Item>[] {
    return [...this.#routes.values()].filter(
      (route) => now - route.lastArrivalAt < ACTIVE_MS + ACTIVE_JOBS * route.costMs || !route.entries.isEmpty(),
    );
  }

  get waitingRoutes(): Iterable<RouteQueue<Item>> {
    return this.#waiting;
  }

  add(item: Item, name: string, priority: number, now: number): void {
    const route = this.#routeFor(name, priority);
    if (route.entries.isEmpty()) this.#rate(route, now);
    route.entries.push({ item, route, since: now, serial: this.#serial++ });
    route.arrived++;
    route.lastArrivalAt = now;
    this.#waiting.add(route);
    this.size++;
  }

  costOf({ cost }: RouteQueue<Item>): Cost {
    return cost.start.isKnown ? cost : this.#newRouteCost;
  }

  loosenCosts(): void {
    this.#newRouteCost.loosen();
    for (const route of this.#routes.values()) route.cost.loosen();
  }

  /** Brings costs and ranks up to date, and describes what waits. */
  survey(now: number): { oldestMs: number; workMs: number; workSquares: number } {
    let since = now;
    let workMs = 0;
    let workSquares = 0;
    for (const route of this.#waiting) {
      this.#rate(route, now);
      since = Math.min(since, route.entries.peekFront()?.since ?? now);
      const { usualMs } = this.costOf(route);
      workMs += route.entries.length * usualMs;
      workSquares += route.entries.length * usualMs ** 2;
    }
    return { oldestMs: now - since, workMs, workSquares };
  }

  /** The oldest request of the highest priority. */
  oldest(): Entry<Item> | undefined {
    let best: Entry<Item> | undefined;
    for (const route of this.#waiting) {
      const entry = route.entries.peekFront() as Entry<Item>;
      if (!best || (route.priority - best.route.priority || best.serial - entry.serial) > 0) best = entry;
    }
    return best;
  }

  /** The newest request of the best rank. */
  newest(): Entry<Item> | undefined {
    let best: Entry<Item> | undefined;
    for (const route of this.#waiting) {
      const entry = route.entries.peekBack() as Entry<Item>;
      if (!best || (best.route.rank - route.rank || entry.serial - best.serial) > 0) best = entry;
    }
    return best;
  }

  /** @param entry the oldest or the newest of its route */
  remove(entry: Entry<Item>): Item {
    const { entries } = entry.route;
    if (entries.peekFront() === entry) entries.shift();
    else entries.pop();
    if (entries.isEmpty()) this.#waiting.delete(entry.route);
    this.size--;
    return entry.item;
  }

  #rate(route: RouteQueue<Item>, now: number): void {
    const cost = this.costOf(route);
    route.costMs = cost.totalMs;
    const agedMs = route.costMs * 2 ** ((cost.start.updatedAt - now) / COST_HALF_LIFE_MS);
    const costClass = Math.ceil(Math.log(agedMs / CHEAPEST_CLASS_MS) / Math.log(COST_CLASS_FACTOR));
    route.rank = Math.min(Math.max(costClass, 0), COST_CLASSES - 1) - route.priority * COST_CLASSES;
  }

  #routeFor(name: string, priority: number): RouteQueue<Item> {
    let key = `${priority} ${name}`;
    if (!this.#routes.has(key) && !this.#makeRoom()) key = `${priority}`;
    const route = this.#routes.get(key) ?? new RouteQueue<Item>(priority);
    this.#routes.delete(key);
    this.#routes.set(key, route);
    return route;
  }

  #makeRoom(): boolean {
    if (this.#routes.size < MAX_ROUTES) return true;
    if (this.#waiting.size >= this.#routes.size) return false;
    for (const [key, route] of this.#routes) if (route.entries.isEmpty()) return this.#routes.delete(key);
    return false;
  }
}
