import type { Operation, Steps } from './operation.ts';

/** A `uv_async_t` of this thread, as a message port has. */
export interface Wakeup {
  /** Its place in the order of creation. */
  readonly order: number;
  deliver(): Iterable<Operation>;
}

/** All wakeups share one descriptor with the pool, and fire after it in the order of their creation. */
export class Wakeups {
  readonly sent = new Set<Wakeup>();

  /** One that is sent meanwhile still fires in this round, unless its turn has passed. */
  *fire(): Steps {
    let reached = -1;
    for (;;) {
      let next: Wakeup | undefined;
      for (const wakeup of this.sent)
        if (wakeup.order > reached && wakeup.order < (next?.order ?? Infinity)) next = wakeup;
      if (!next) return;
      reached = next.order;
      this.sent.delete(next);
      yield* next.deliver();
    }
  }
}
