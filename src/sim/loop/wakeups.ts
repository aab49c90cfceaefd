import type { Operation, Steps } from './operation.ts';

/** A `uv_async_t` of this thread, as a message port has. */
export interface Wakeup {
  /** Its place in the order of creation. */
  readonly order: number;
  deliver(): Iterable<Operation>;
}

/** All wakeups share one descriptor with the pool, and fire after it, as in libuv's `uv__async_io`. */
export class Wakeups {
  readonly open = new Set<Wakeup>();
  readonly sent = new Set<Wakeup>();
  #round: Wakeup[] = [];

  /** One that is made during a round waits for the next, and stays ahead of those that this round had yet to visit. */
  beginRound(): void {
    if (this.open.size > 0) this.#round = [...this.open];
  }

  /** One that is sent meanwhile still fires in this round, unless its turn has passed. */
  *fire(): Steps {
    for (const wakeup of this.#round) {
      if (!this.open.delete(wakeup)) continue;
      this.open.add(wakeup);
      if (this.sent.delete(wakeup)) yield* wakeup.deliver();
    }
    this.#round = [];
  }

  close(wakeup: Wakeup): void {
    this.open.delete(wakeup);
    this.sent.delete(wakeup);
  }
}
