import { callBack } from '../loop/call-back.ts';
import type { Handle } from '../loop/handles.ts';
import type { Loop } from '../loop/loop.ts';
import { errno } from '../node/bindings.ts';
import type { NativeHandle } from '../node/native-types.ts';
import { forReal } from '../node/real.ts';
import { captureContext } from './native.ts';
import { callNative } from './stand-in.ts';

export const HANDLE_METHODS = ['ref', 'unref', 'hasRef', 'close', 'asyncReset'];

function openModels(loop: Loop): Set<HandleModel> {
  const models = new Set<HandleModel>();
  loop.onStop(() => {
    for (const model of models) forReal(() => model.abandon());
  });
  return models;
}

/** Like `loop.onStop`, and sure to run while the handles that the run has left are still open. */
export function beforeHandlesClose(loop: Loop, cleanUp: () => void): void {
  loop.local(openModels);
  loop.onStop(cleanUp);
}

/** What every libuv handle on the virtual loop does: keep the loop alive while active, and close in the close phase. */
export abstract class HandleModel<Native extends NativeHandle = NativeHandle> {
  readonly loop: Loop;
  readonly native: Native;
  protected readonly entry: Handle;
  isClosed = false;
  #isReferenced: boolean;
  #context = captureContext();

  constructor(loop: Loop, native: Native, description: string) {
    this.loop = loop;
    this.native = native;
    this.#isReferenced = native.hasRef();
    this.entry = loop.open(description);
    this.entry.unref();
    loop.local(openModels).add(this);
  }

  protected abstract get isActive(): boolean;

  /** Requests keep the loop alive whether or not the handle is referenced. */
  protected abstract get hasRequests(): boolean;

  /** Lets go of what the handle holds, and gives the callbacks of the requests that it had not ended. */
  protected abstract release(): ((status: number) => void)[];

  /** To be called whenever `isActive` or `hasRequests` may have changed. */
  protected update(): void {
    if (this.hasRequests || (this.#isReferenced && this.isActive)) this.entry.ref();
    else this.entry.unref();
  }

  /** Calls into Node's JavaScript, in the async context of the handle. */
  protected enter(callback: () => void): void {
    this.update();
    callBack(this.#context, callback);
  }

  ref(): void {
    this.#isReferenced = true;
    callNative(this.native, 'ref');
    this.update();
  }

  unref(): void {
    this.#isReferenced = false;
    callNative(this.native, 'unref');
    this.update();
  }

  hasRef(): boolean {
    return this.#isReferenced && !this.isClosed;
  }

  joinContext(): void {
    this.#context = captureContext();
  }

  /** An HTTP agent is handing the socket to another request. */
  asyncReset(resource: object): void {
    this.joinContext();
    callNative(this.native, 'asyncReset', resource);
  }

  close(done?: () => void): void {
    if (this.isClosed) return;
    const cancelled = this.#closeNow().map((callback) => () => callback(errno('ECANCELED')));
    const [first, ...rest] = done ? [...cancelled, done] : cancelled;
    const code = `close of ${this.noun}`;
    this.loop.closing(code, () => {
      for (const callback of rest) this.loop.follow(code, () => this.enter(callback));
      if (first) this.enter(first);
    });
  }

  /** As in `a socket`. */
  protected abstract get noun(): string;

  /** The run has ended with the handle open. No callback follows. */
  abandon(): void {
    this.#closeNow();
  }

  /** Takes the handle off the virtual loop, and leaves it open. */
  protected leave(): void {
    this.entry.close();
    this.loop.local(openModels).delete(this);
  }

  #closeNow(): ((status: number) => void)[] {
    this.isClosed = true;
    this.leave();
    const cancelled = this.release();
    forReal(() => callNative(this.native, 'close'));
    return cancelled;
  }
}
