import type { Loop } from '../../loop/loop.ts';
import { errno } from '../../node/bindings.ts';
import { NODE_TRAITS } from '../../node/versions.ts';
import type { Connection } from './connection.ts';

const READ_BYTES = 64 * 1024;
const READS_PER_POLL = 32;

export interface ReadTarget {
  /** As in `data on a client socket`. */
  readonly name: string;
  /** The most that one read may give, where the program has supplied the buffer. */
  readonly readLimit: number | undefined;
  deliver(result: Buffer | number): void;
  /** Poll has reported `POLLHUP`. */
  hungUp(): void;
}

/** libuv's `uv__read`, over a connection in memory. */
export class Reader {
  isReading = false;
  readonly #loop: Loop;
  readonly #connection: Connection;
  readonly #target: ReadTarget;
  #isArmed = false;
  #stoppedIn = -1;

  constructor(loop: Loop, connection: Connection, target: ReadTarget) {
    this.#loop = loop;
    this.#connection = connection;
    this.#target = target;
  }

  start(): void {
    // libuv leaves a stopped socket in `epoll` until a poll finds it ready.
    const wasDropped = this.#connection.isReadable && this.#stoppedIn < this.#loop.iteration;
    if (!this.isReading && (this.#stoppedIn < 0 || wasDropped)) this.#connection.descriptor.watch();
    this.isReading = true;
    this.arm();
  }

  stop(): void {
    if (this.isReading) this.#stoppedIn = this.#loop.iteration;
    this.isReading = false;
    this.#isArmed = false;
    this.#loop.kernel.cancel(this);
  }

  /** One event stands for all that there is to read, as it does in `epoll`. */
  arm(): void {
    if (this.#isArmed || !this.isReading || !this.#connection.isReadable) return;
    this.#isArmed = true;
    const run = () => {
      this.#isArmed = false;
      this.#connection.receive();
      this.#read(READS_PER_POLL, this.#connection.hasHungUp);
    };
    this.#connection.ready(this, `${this.#connection.nextToRead} on ${this.#target.name}`, run);
  }

  #read(readsLeft: number, hasHungUp: boolean): void {
    if (!this.isReading) return;
    const { name, readLimit: limit = READ_BYTES } = this.#target;
    const result = this.#connection.read(limit);
    const count = typeof result === 'object' ? result.length : 0;
    // What follows is queued first, so that a callback which throws does not stop the socket.
    if (count === limit && readsLeft > 1) {
      this.#loop.follow(`more data on ${name}`, () => this.#read(readsLeft - 1, hasHungUp));
    } else {
      if (hasHungUp && NODE_TRAITS.shortReadEndsHungUpSocket && count > 0 && count < limit)
        this.#loop.follow(`end of data on ${name}`, () => this.isReading && this.#finish(errno('EOF')));
      else if (typeof result !== 'number') this.arm();
      if (hasHungUp) this.#target.hungUp();
    }
    if (typeof result === 'number') this.#finish(result);
    else if (result) this.#target.deliver(result);
  }

  #finish(status: number): void {
    this.stop();
    this.#target.deliver(status);
  }
}
