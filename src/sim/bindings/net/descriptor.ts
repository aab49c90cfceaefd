import type { Loop } from '../../loop/loop.ts';

/** Far above any count of events. */
const GROUP = 2 ** 40;

/**
 * A socket's place in `epoll`'s list of ready descriptors. Between two ends in one process that order is fixed: first
 * those that the last poll reported, in the same order; then those that something has woken since, in the order of
 * waking; last those that libuv has only now begun to watch.
 */
export class Descriptor {
  readonly #loop: Loop;
  #watchedSince = { iteration: 0, order: 0 };
  #reported = { iteration: -2, order: 0 };

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  #now(): { iteration: number; order: number } {
    return { iteration: this.#loop.iteration, order: ++this.#loop.local(counter).count };
  }

  watch(): void {
    this.#watchedSince = this.#now();
  }

  /** `isLocal` is for an event that no network could delay, whatever the latency of `net`. */
  ready(stream: object, code: string, isLocal: boolean, deliver: () => void): void {
    const loop = this.#loop;
    const woken = this.#now();
    const { minMs, maxMs } = loop.latencies.net;
    const place = () => {
      if (this.#reported.iteration === loop.iteration - 1) return this.#reported.order;
      const wasWatched = this.#watchedSince.iteration < loop.iteration - 1;
      return wasWatched ? GROUP + woken.order : 2 * GROUP + this.#watchedSince.order;
    };
    const run = () => {
      this.#reported = this.#now();
      deliver();
    };
    const cost = isLocal ? { minMs: -minMs, maxMs: -maxMs } : undefined;
    loop.ready({ stream, code, io: 'net', cost, place: isLocal || maxMs === 0 ? place : undefined, run });
  }
}

const counter = () => ({ count: 0 });
