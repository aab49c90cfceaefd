import type { Loop } from '../../loop/loop.ts';
import type { NativeHandle, NativeMethod, NativeRequest } from '../../node/native-types.ts';
import { forReal, real } from '../../node/real.ts';
import { HandleModel } from '../handle-model.ts';
import { divertCompletion } from '../native.ts';
import { callNative } from '../stand-in.ts';

/** The virtual loop runs from the real check phase, so a real poll comes before the next immediate. */
const realPoll = () => forReal(() => new Promise((resolve) => real.setImmediate(resolve)));

/** A handle that works for real. Its callbacks enter at a poll, and while it is active virtual time cannot run ahead. */
export abstract class RealHandle<Native extends NativeHandle = NativeHandle> extends HandleModel<Native> {
  protected readonly noun: string;
  readonly #requests = new Set<(status: number) => void>();

  constructor(loop: Loop, native: Native, noun: string, description = noun) {
    super(loop, native, description);
    this.noun = noun;
    this.entry.outside = 'paced';
  }

  protected get hasRequests(): boolean {
    return this.#requests.size > 0;
  }

  protected callReal(name: string, ...args: unknown[]): unknown {
    return forReal(() => callNative(this.native, name, ...args));
  }

  /** What this has just sent on loopback may be answered by the next poll, so the real loop gets to poll first. */
  expectAnswer(): void {
    if (!this.loop.beforePoll.includes(realPoll)) this.loop.beforePoll.push(realPoll);
  }

  /** From a real callback, has the virtual loop make the call. */
  protected later(code: string, callback: () => void, site = this.entry.site): void {
    if (this.isClosed) return;
    this.loop.coverage.outside ??= this.entry.description;
    this.loop.ready({ stream: this, code, io: 'process', site, run: () => this.enter(callback) });
  }

  /** Has the callback that Node has put on the handle under `name` enter at a poll. */
  protected relay(name: string, code: string): void {
    const slots = this.native as unknown as Record<string, NativeMethod>;
    const callback = slots[name]!;
    slots[name] = (...args) => {
      const kept = this.keep(args);
      this.later(code, () => Reflect.apply(callback, this.native, kept));
    };
  }

  /** A callback's arguments, in a form that lasts until the poll. */
  protected keep(args: unknown[]): unknown[] {
    return args;
  }

  /** Has the end of a request enter at a poll. A handle that was given back reports directly. */
  protected track(request: NativeRequest, code: string, onEnd?: () => void): void {
    const complete = divertCompletion(request, (...results) => {
      if (this.loop.hasStopped && !this.isClosed) finish(...results);
      else this.later(code, () => finish(...results));
      onEnd?.();
    });
    const finish = (...results: unknown[]): void => {
      if (!this.#requests.delete(finish)) return;
      this.update();
      complete(...results);
    };
    this.#requests.add(finish);
    this.update();
  }

  protected release(): ((status: number) => void)[] {
    this.loop.kernel.cancel(this);
    return [...this.#requests];
  }
}
