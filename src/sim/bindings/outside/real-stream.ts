import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import type { NativeRequest, NativeStream } from '../../node/native-types.ts';
import { forReal, real } from '../../node/real.ts';
import { HANDLE_METHODS } from '../handle-model.ts';
import {
  bytesOfWrite,
  currentRead,
  type Read,
  reportRead,
  reportWrite,
  waitingWrite,
  WRITE_METHODS,
} from '../net/stream-base.ts';
import { dropModel, standInFor } from '../stand-in.ts';
import { park, wasParked } from './parking.ts';
import { RealHandle } from './real-handle.ts';
import { RequestQueue } from './request-queue.ts';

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
  readonly #reads: { read: Read; pendingHandle: unknown; site: unknown }[] = [];
  #isArmed = false;
  #hasHeardLast = false;
  /** Where the scheduler decides when requests leave. */
  #requests: RequestQueue | undefined;

  constructor(loop: Loop, native: NativeStream, noun: string, description: string, isBorrowed = false) {
    super(loop, native, noun, description);
    this.#isBorrowed = isBorrowed;
    standIn(native, this);
    // The channel to a forked child is always being read, and has no such flag.
    if (isBorrowed && (this.native.reading || 'pendingHandle' in native)) this.#beginReading();
  }

  /** The other end is a server, which as a rule speaks when it is spoken to. */
  toServer(): this {
    const { loop } = this;
    this.entry.isIdle = () => this.isIdle;
    if (loop.scheduler && loop.latencies.net.maxMs > 0)
      this.#requests = new RequestQueue(loop, this.entry.description, this.#send);
    return this;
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
    const requests = this.#requests;
    requests?.flush();
    const status = this.callReal(method, request, ...args);
    let isUnderWay = !status;
    const onEnd = () => {
      isUnderWay = false;
      requests?.answered();
    };
    if (isUnderWay) this.track(request, code, onEnd);
    if (requests) this.loop.beforePoll.push(() => requests.awaitAnswer(() => isUnderWay));
    this.expectAnswer();
    return status;
  }

  override close(done?: () => void): void {
    this.#requests?.flush();
    super.close(done);
  }

  reset(done?: () => void): unknown {
    this.#requests?.flush();
    const status = this.callReal('reset');
    this.close(done);
    return status;
  }

  write(method: string, args: unknown[]): unknown {
    this.#hasHeardLast = false;
    const bytes = this.#requests && bytesOfWrite(method, args[1], args[2]);
    if (bytes && this.#requests!.hold(bytes)) return (reportWrite(bytes.length, false), 0);
    this.#requests?.flush();
    return this.#writeNow(method, args);
  }

  #writeNow(method: string, args: unknown[]): unknown {
    const result = this.callReal(method, ...args);
    const request = waitingWrite(args[0], result);
    if (request) this.track(request, `write to ${this.noun}`);
    return result;
  }

  /** The program was told long ago that this write had ended. If it fails, the next read says so. */
  readonly #send = (bytes: Buffer): void => {
    const { WriteWrap, kLastWriteErr } = nativeBinding('stream_wrap');
    const own = kLastWriteErr === undefined ? forReal(() => new WriteWrap()) : null;
    const waiting = waitingWrite(own, this.callReal('writeBuffer', own, bytes));
    if (waiting) Object.assign(waiting, { oncomplete() {}, bytes });
  };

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
    this.#reads.push({ read, pendingHandle: native.pendingHandle, site: this.#requests?.site });
    if (native.pendingHandle) native.pendingHandle = null;
    // With a buffer of the program's own, another read would overwrite this one.
    if (read.count > 0 && !memory) this.callReal('readStop');
    this.#arm();
    this.#requests?.answered();
  };

  #arm(): void {
    if (this.#isArmed || !this.#isReading || this.#reads.length === 0) return;
    this.#isArmed = true;
    const deliver = () => {
      this.#isArmed = false;
      if (this.#isReading) this.#deliver();
    };
    this.later(
      `${this.#reads[0]!.read.count < 0 ? 'end of data' : 'data'} on ${this.noun}`,
      deliver,
      this.#reads[0]!.site,
    );
  }

  #deliver(): void {
    const { read, pendingHandle } = this.#reads.shift()!;
    this.#hasHeardLast = this.#requests?.isEmpty ?? true;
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
    this.#requests?.flush();
    if (!this.#isBorrowed) return super.abandon();
    if (this.isIdle && wasParked(this.native)) return this.park();
    this.#giveBack();
    for (const { read } of this.#reads.splice(0)) real.nextTick(reportRead, this.native, this.#onread, read);
  }

  #giveBack(): void {
    this.leave();
    dropModel(this.native);
    if (this.#onread) this.native.onread = this.#onread;
  }
}
