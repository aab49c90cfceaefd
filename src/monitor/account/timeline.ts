import type { Interval } from '../messages.ts';

const SEGMENTS = 1 << 17;
const REQUESTS = 1 << 17;
/** The oldest may be overwritten while they are read. */
const KEPT = SEGMENTS - 8192;
const [FROM, TO] = [0, 1];
const [REQUEST, ROOT, ORIGIN, DETAIL] = [0, 1, 2, 3];
const TIMES_OFFSET = 8;
const OWNERS_OFFSET = TIMES_OFFSET + SEGMENTS * 16;
const ROUTES_OFFSET = OWNERS_OFFSET + SEGMENTS * 16;

/** A stretch in which the loop ran one request's code, or nobody's. Its numbers are 0 where unknown. */
export type Segment = Interval & { request: number; root: number; origin: number; detail: number };

/** Who held the loop and when, for the latest callbacks. The watched thread writes it and the watchdog reads it. */
export class Timeline {
  readonly buffer: SharedArrayBuffer;
  readonly #count: Float64Array;
  readonly #times: Float64Array;
  readonly #owners: Int32Array;
  readonly #routes: Uint16Array;

  constructor(buffer = new SharedArrayBuffer(ROUTES_OFFSET + REQUESTS * 2)) {
    this.buffer = buffer;
    this.#count = new Float64Array(buffer, 0, 1);
    this.#times = new Float64Array(buffer, TIMES_OFFSET, SEGMENTS * 2);
    this.#owners = new Int32Array(buffer, OWNERS_OFFSET, SEGMENTS * 4);
    this.#routes = new Uint16Array(buffer, ROUTES_OFFSET, REQUESTS);
  }

  /** How many segments have ever been added. */
  get count(): number {
    return this.#count[0] as number;
  }

  get oldest(): number {
    return Math.max(0, this.count - KEPT);
  }

  add(from: number, to: number, request: number, root: number, origin: number, detail: number): void {
    const count = this.count;
    const slot = count % SEGMENTS;
    this.#times[slot * 2 + FROM] = from;
    this.#times[slot * 2 + TO] = to;
    this.#owners[slot * 4 + REQUEST] = request;
    this.#owners[slot * 4 + ROOT] = root;
    this.#owners[slot * 4 + ORIGIN] = origin;
    this.#owners[slot * 4 + DETAIL] = detail;
    this.#count[0] = count + 1;
  }

  lengthenLast(to: number): void {
    this.#times[((this.count - 1) % SEGMENTS) * 2 + TO] = to;
  }

  giveLastTo(request: number, root: number): void {
    const slot = (this.count - 1) % SEGMENTS;
    this.#owners[slot * 4 + REQUEST] = request;
    this.#owners[slot * 4 + ROOT] = root;
  }

  setRoute(request: number, route: number): void {
    this.#routes[request % REQUESTS] = route;
  }

  routeOf(request: number): number {
    return request === 0 ? 0 : (this.#routes[request % REQUESTS] as number);
  }

  at(index: number): Segment {
    const slot = index % SEGMENTS;
    const times = this.#times;
    const owners = this.#owners;
    return {
      from: times[slot * 2 + FROM] as number,
      to: times[slot * 2 + TO] as number,
      request: owners[slot * 4 + REQUEST] as number,
      root: owners[slot * 4 + ROOT] as number,
      origin: owners[slot * 4 + ORIGIN] as number,
      detail: owners[slot * 4 + DETAIL] as number,
    };
  }

  /** The index of the first segment that ends after `at`, or `count`. */
  search(at: number): number {
    let [low, high] = [this.oldest, this.count];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if ((this.#times[(middle % SEGMENTS) * 2 + TO] as number) > at) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
