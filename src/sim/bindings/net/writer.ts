import type { Loop } from '../../loop/loop.ts';
import { errno } from '../../node/bindings.ts';
import type { Connection } from './connection.ts';

type Done = (status: number) => void;

/** libuv's write queue and `uv_shutdown`, over a connection in memory. */
export class Writer {
  readonly #loop: Loop;
  readonly #connection: Connection;
  readonly #queue: { rest: Uint8Array; done: Done }[] = [];
  #shutdown: Done | undefined;
  #isShut = false;
  #isArmed = false;

  constructor(loop: Loop, connection: Connection) {
    this.#loop = loop;
    this.#connection = connection;
  }

  get queuedBytes(): number {
    return this.#queue.reduce((sum, { rest }) => sum + rest.length, 0);
  }

  /** A request keeps the loop alive even on a socket that is not referenced. */
  get hasRequests(): boolean {
    return this.#queue.length > 0 || this.#shutdown !== undefined;
  }

  /** Gives the status if the kernel takes it all at once, or fails. Otherwise `done` gets it later. */
  write(bytes: Uint8Array, done: Done): number | undefined {
    if (this.#isShut) return errno('EPIPE');
    const taken = this.#queue.length > 0 ? 0 : this.#connection.write(bytes);
    if (taken < 0) return taken;
    if (taken === bytes.length && this.#queue.length === 0) return 0;
    this.#queue.push({ rest: bytes.subarray(taken), done });
    this.arm();
    return undefined;
  }

  shutdown(done: Done): number {
    if (this.#isShut) return errno('ENOTCONN');
    this.#isShut = true;
    this.#shutdown = done;
    if (this.#queue.length === 0) this.#loop.pending('socket.end', () => this.#sendEnd());
    return 0;
  }

  /** libuv looks at the write side straight after the reads, so an `end` from those does not wait for the pending phase. */
  hungUp(): void {
    if (!this.#isShut) this.#loop.follow('hang-up of a socket', () => this.#queue.length === 0 && this.#sendEnd());
  }

  #sendEnd(): void {
    const done = this.#shutdown;
    if (!done) return;
    this.#shutdown = undefined;
    this.#connection.end();
    done(0);
  }

  arm(): void {
    if (this.#isArmed || this.#queue.length === 0 || !this.#connection.isWritable) return;
    this.#isArmed = true;
    this.#connection.ready(this, 'room to write on a socket', () => this.#flush());
  }

  #flush(): void {
    this.#isArmed = false;
    const write = this.#queue[0]!;
    const taken = this.#connection.write(write.rest);
    if (taken >= 0 && taken < write.rest.length) {
      write.rest = write.rest.subarray(taken);
      return this.arm();
    }
    this.#queue.shift();
    this.arm();
    if (this.#queue.length === 0 && this.#shutdown) this.#loop.follow('socket.end', () => this.#sendEnd());
    write.done(Math.min(taken, 0));
  }

  /** Gives the callbacks of the requests that will now never end. */
  cancel(): Done[] {
    this.#loop.kernel.cancel(this);
    const callbacks = this.#queue.splice(0).map(({ done }) => done);
    if (this.#shutdown) callbacks.push(this.#shutdown);
    this.#shutdown = undefined;
    this.#isShut = true;
    return callbacks;
  }
}
