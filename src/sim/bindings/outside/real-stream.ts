import type { Loop } from '../../loop/loop.ts';
import type { NativeRequest, NativeStream } from '../../node/native-types.ts';
import { HANDLE_METHODS } from '../handle-model.ts';
import { currentRead, type Read, reportRead, waitingWrite, WRITE_METHODS } from '../net/stream-base.ts';
import { dropModel, standInFor } from '../stand-in.ts';
import { park, wasParked } from './parking.ts';
import { RealHandle } from './real-handle.ts';

const standIn = standInFor([...HANDLE_METHODS, ...WRITE_METHODS, 'readStart', 'readStop', 'shutdown', 'reset']);

type Stream = NativeStream & { reading?: boolean; pendingHandle?: unknown };

/** A real socket or pipe: to a server outside the simulation, or to a child process. */
export class RealStream extends RealHandle<Stream> {
  /** Opened before the run, so it is given back afterwards. */
  readonly #isBorrowed: boolean;
  /** Takes the bytes in place of `onread`, as the HTTP server's parser does. */
  consumer: ((bytes: Buffer) => void) | undefined;
  #isReading = false;
  #onread: Stream['onread'] | undefined;
  /** Read for real, and not yet delivered. */
  readonly #reads: { read: Read; pendingHandle: unknown }[] = [];
  #isArmed = false;
  #hasHeardLast = false;

  constructor(loop: Loop, native: NativeStream, noun: string, description: string, isBorrowed = false) {
    super(loop, native, noun, description);
    this.#isBorrowed = isBorrowed;
    standIn(native, this);
    // The channel to a forked child is always being read, and has no such flag.
    if (isBorrowed && (this.native.reading || 'pendingHandle' in native)) this.#beginReading();
  }

  protected get isActive(): boolean {
    return this.#isReading;
  }

  connect(method: string, request: NativeRequest, ...target: unknown[]): unknown {
    return this.#request(method, request, target, 'net.connect');
  }

  shutdown(request: NativeRequest): unknown {
    return this.#request('shutdown', request, [], 'socket.end');
  }

  #request(method: string, request: NativeRequest, args: unknown[], code: string): unknown {
    const status = this.callReal(method, request, ...args);
    if (!status) this.track(request, code);
    this.expectAnswer();
    return status;
  }

  reset(done?: () => void): unknown {
    const status = this.callReal('reset');
    this.close(done);
    return status;
  }

  write(method: string, args: unknown[]): unknown {
    this.#hasHeardLast = false;
    const result = this.callReal(method, ...args);
    const request = waitingWrite(args[0], result);
    if (request) this.track(request, `write to ${this.noun}`);
    return result;
  }

  static {
    for (const method of WRITE_METHODS) {
      function write(this: RealStream, ...args: unknown[]): unknown {
        return this.write(method, args);
      }
      Object.assign(RealStream.prototype, { [method]: write });
    }
  }

  readStart(): unknown {
    this.#beginReading();
    this.expectAnswer();
    return this.callReal('readStart');
  }

  #beginReading(): void {
    const { onread } = this.native;
    if (onread !== this.#collect) this.#onread = onread;
    this.native.onread = this.#collect;
    this.#isReading = true;
    this.#arm();
    this.update();
  }

  readStop(): unknown {
    this.#isReading = false;
    this.update();
    return this.callReal('readStop');
  }

  readonly #collect = (memory?: ArrayBufferLike): undefined => {
    const { native } = this;
    const read = currentRead(memory);
    this.#reads.push({ read, pendingHandle: native.pendingHandle });
    if (native.pendingHandle) native.pendingHandle = null;
    // With a buffer of the program's own, another read would overwrite this one.
    if (read.count > 0 && !memory) this.callReal('readStop');
    this.#arm();
  };

  #arm(): void {
    if (this.#isArmed || !this.#isReading || this.#reads.length === 0) return;
    this.#isArmed = true;
    this.later(`${this.#reads[0]!.read.count < 0 ? 'end of data' : 'data'} on ${this.noun}`, () => {
      this.#isArmed = false;
      if (this.#isReading) this.#deliver();
    });
  }

  #deliver(): void {
    const { read, pendingHandle } = this.#reads.shift()!;
    this.#hasHeardLast = true;
    if (read.count < 0) this.#isReading = false;
    if (pendingHandle) this.native.pendingHandle = pendingHandle;
    this.update();
    this.#arm();
    if (this.consumer && read.memory) return this.consumer(Buffer.from(read.memory, read.offset, read.count));
    const nextBuffer = reportRead(this.native, this.#onread!, read);
    if (nextBuffer) this.callReal('useUserBuffer', nextBuffer);
    if (read.count > 0 && !read.memory && this.#isReading && !this.isClosed) this.callReal('readStart');
  }

  /** It has had its answer, and nothing is under way. */
  get isIdle(): boolean {
    return this.#hasHeardLast && this.#isReading && !this.hasRequests && this.#reads.length === 0;
  }

  /** Keeps the connection open beyond the run, for a pool that may want it again. */
  park(): void {
    this.#giveBack();
    park(this.native);
  }

  override abandon(): void {
    if (!this.#isBorrowed) return super.abandon();
    if (this.isIdle && wasParked(this.native)) return this.park();
    this.#giveBack();
    for (const { read } of this.#reads.splice(0)) process.nextTick(reportRead, this.native, this.#onread, read);
  }

  #giveBack(): void {
    this.leave();
    dropModel(this.native);
    if (this.#onread) this.native.onread = this.#onread;
  }
}
