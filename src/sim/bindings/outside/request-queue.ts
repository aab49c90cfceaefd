// Puts what a run sends to a real server in the scheduler's hands. A request leaves when the schedule says, and nothing
// else happens until it has been answered. The server so sees one request at a time, in an order that a replay repeats.
import type { Loop } from '../../loop/loop.ts';
import { forReal, real } from '../../node/real.ts';

/** A request may have no answer, or be waiting for a lock that only a later request will free. */
const PATIENCE_MS = 250;
const LEAST_PATIENCE_MS = 4;
/** An answer within this time counts as immediate, so that the speed of the machine decides no order. */
const IMMEDIATE_MS = 50;
/** A larger write goes out at once, so that the socket can push back. */
const MAX_HELD_BYTES = 64 * 1024;

/** What one callback wrote. */
interface HeldRequest {
  readonly pieces: Uint8Array[];
  readonly callback: number;
  readonly site: unknown;
}

export class RequestQueue {
  /** Where the request that left last was made. */
  site: unknown;
  readonly #loop: Loop;
  readonly #server: string;
  readonly #send: (bytes: Buffer) => void;
  readonly #held: HeldRequest[] = [];
  #heldBytes = 0;
  #patienceMs = PATIENCE_MS;
  #stopWaiting: (() => void) | undefined;

  constructor(loop: Loop, server: string, send: (bytes: Buffer) => void) {
    this.#loop = loop;
    this.#server = server;
    this.#send = send;
  }

  get isEmpty(): boolean {
    return this.#held.length === 0;
  }

  /** False if it is too large to hold. */
  hold(bytes: Uint8Array): boolean {
    if (this.#heldBytes + bytes.length > MAX_HELD_BYTES) return false;
    const loop = this.#loop;
    if (this.#held.at(-1)?.callback !== loop.callbackCount) {
      const request = { pieces: [], callback: loop.callbackCount, site: loop.captureSite?.() };
      const leave = () => this.awaitAnswer(() => this.#held[0] === request && this.#sendNext());
      const run = () => void loop.beforePoll.push(leave);
      this.#held.push(request);
      loop.ready({
        stream: this,
        code: 'request on an outside socket',
        io: 'net',
        server: this.#server,
        site: request.site,
        run,
      });
    }
    this.#held.at(-1)!.pieces.push(Buffer.from(bytes));
    this.#heldBytes += bytes.length;
    return true;
  }

  /** Sends all that is held. */
  flush(): void {
    this.#loop.kernel.cancel(this);
    while (!this.isEmpty) this.#sendNext();
  }

  #sendNext(): true {
    const { pieces, site } = this.#held.shift()!;
    const bytes = Buffer.concat(pieces);
    this.#heldBytes -= bytes.length;
    this.site = site;
    this.#send(bytes);
    return true;
  }

  /** `ask` says whether there is an answer to wait for. */
  awaitAnswer(ask: () => boolean): Promise<void> {
    const { clock, timers } = this.#loop;
    const untilTimerMs = timers.first ? clock.timeOf(timers.first) - clock.now : Infinity;
    const limitMs = Math.min(this.#patienceMs, Math.max(IMMEDIATE_MS, untilTimerMs));
    const startedAt = real.performanceNow();
    return forReal(
      () =>
        new Promise((resolve) => {
          if (!ask()) return resolve();
          const finish = (patienceMs: number) => {
            const tookMs = real.performanceNow() - startedAt;
            if (tookMs >= IMMEDIATE_MS) clock.spend(Math.max(0, Math.min(tookMs, untilTimerMs)));
            this.#patienceMs = patienceMs;
            this.#stopWaiting = undefined;
            real.clearTimeout(timer);
            resolve();
          };
          // The poll between a timer and an immediate reads an answer that came while this process was held up.
          const giveUp = () => this.#stopWaiting && finish(Math.max(LEAST_PATIENCE_MS, this.#patienceMs / 4));
          const timer = real.setTimeout(() => real.setImmediate(giveUp), limitMs);
          this.#stopWaiting = () => finish(PATIENCE_MS);
        }),
    );
  }

  answered(): void {
    this.#stopWaiting?.();
  }
}
