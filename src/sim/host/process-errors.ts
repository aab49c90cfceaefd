import type { EventEmitter } from 'node:events';
import type { Loop } from '../loop/loop.ts';
import { real } from '../node/real.ts';
import { callIn, isInside } from './active-run.ts';
import type { RunningTest } from './runners/running-test.ts';

type ErrorEvent = 'uncaughtException' | 'unhandledRejection' | 'rejectionHandled';
type Listener = (...args: unknown[]) => void;
type Fail = (kind: 'exception' | 'rejection', error: unknown) => void;

type IsSetAside = (listener: object) => boolean;

const host: EventEmitter = process;
const NONE: Listener[] = [];

const listenersOf = (emitter: EventEmitter | undefined, event: ErrorEvent): Listener[] =>
  emitter?.listenerCount(event) ? (emitter.rawListeners(event) as Listener[]) : NONE;

/** One event of the real `process`, with the test runner's listeners set aside and `listener` in their place. */
class Takeover {
  readonly #event: ErrorEvent;
  readonly #sandboxed: EventEmitter | undefined;
  readonly #listener: Listener;
  readonly #setAside: Listener[];
  readonly #earlier: Listener[];

  constructor(event: ErrorEvent, sandboxed: EventEmitter | undefined, isSetAside: IsSetAside, listener: Listener) {
    const onHost = listenersOf(host, event);
    this.#event = event;
    this.#sandboxed = sandboxed;
    this.#listener = listener;
    this.#setAside = onHost === NONE ? NONE : onHost.filter(isSetAside);
    this.#earlier = sandboxed ? listenersOf(sandboxed, event) : onHost;
    if (onHost !== NONE) for (const runner of this.#setAside) host.off(event, runner);
    host.prependListener(event, listener);
  }

  /** Whether the run has added a listener of its own. */
  get isHandled(): boolean {
    return this.#addedTo(host).length + this.#addedTo(this.#sandboxed).length > 0;
  }

  #addedTo(emitter: EventEmitter | undefined): Listener[] {
    const all = listenersOf(emitter, this.#event);
    return all === NONE ? NONE : all.filter((each) => each !== this.#listener && !this.#earlier.includes(each));
  }

  /** Treats an event from outside the simulation as if there were no simulation. */
  passOn(args: unknown[]): void {
    const event = this.#event;
    for (const runner of this.#setAside) runner.apply(host, args);
    if (event === 'rejectionHandled' || this.#setAside.length > 0 || host.listenerCount(event) > 1) return;
    if (event === 'uncaughtException') host.off(event, this.#listener);
    real.nextTick(() => {
      throw args[0];
    });
  }

  /** Also removes what the run added, as a run that was cut short never reaches its own `finally`. */
  undo(): void {
    const event = this.#event;
    host.off(event, this.#listener);
    if (host.listenerCount(event) > 0) for (const added of this.#addedTo(host)) host.off(event, added);
    if (this.#sandboxed) for (const added of this.#addedTo(this.#sandboxed)) this.#sandboxed.off(event, added);
    if (this.#setAside !== NONE) for (const runner of this.#setAside.toReversed()) host.prependListener(event, runner);
  }
}

/**
 * Catches a run's errors ahead of the test runner. An error fails the run, unless a listener that the run itself added
 * is there to handle it. The user's earlier listeners hear of it, but do not hide it. Under an unknown runner they
 * cannot be told from the runner's, which would go on inside the simulation and end with it, so none of them hears.
 */
export class ProcessErrors {
  readonly #loop: Loop;
  /** The `process` that the test sees, if that is not the real one, as under Jest. */
  readonly #sandboxed: EventEmitter | undefined;
  readonly #fail: Fail;
  readonly #isSetAside: IsSetAside;
  /** That event is taken over only at the first rejection, when the run may have listeners of its own. */
  readonly #isEarlierLateHandler: IsSetAside;
  readonly #exceptions: Takeover;
  readonly #rejections: Takeover;
  #lateHandlers: Takeover | undefined;

  constructor(loop: Loop, visible: EventEmitter, running: RunningTest | undefined, fail: Fail) {
    this.#isSetAside = (listener) => running?.ownsListener(listener) ?? true;
    const lateHandlers: object[] = listenersOf(host, 'rejectionHandled');
    this.#isEarlierLateHandler = (listener) => lateHandlers.includes(listener) && this.#isSetAside(listener);
    this.#loop = loop;
    this.#sandboxed = visible === host ? undefined : visible;
    this.#fail = fail;
    this.#exceptions = new Takeover('uncaughtException', this.#sandboxed, this.#isSetAside, (...args) =>
      this.#onException(args),
    );
    this.#rejections = new Takeover('unhandledRejection', this.#sandboxed, this.#isSetAside, (...args) =>
      this.#onRejection(args),
    );
  }

  restore(): void {
    this.#exceptions.undo();
    this.#rejections.undo();
    this.#lateHandlers?.undo();
  }

  #onException(args: unknown[]): void {
    if (!isInside() && !this.#loop.hasJustThrown) return this.#exceptions.passOn(args);
    const { isHandled } = this.#exceptions;
    callIn(() => this.#sandboxed?.emit('uncaughtException', ...args));
    if (!isHandled) this.#fail('exception', args[0]);
  }

  #onRejection(args: unknown[]): void {
    if (!isInside()) return this.#rejections.passOn(args);
    const { isHandled } = this.#rejections;
    // Node warns of a rejection that is handled late, unless something listens for that.
    this.#lateHandlers ??= new Takeover('rejectionHandled', this.#sandboxed, this.#isEarlierLateHandler, (...late) =>
      isInside() ? this.#sandboxed?.emit('rejectionHandled', ...late) : this.#lateHandlers?.passOn(late),
    );
    this.#sandboxed?.emit('unhandledRejection', ...args);
    if (isHandled) return;
    // With no listener for it, Node raises a rejection as an exception.
    if (this.#exceptions.isHandled) host.emit('uncaughtException', args[0], 'unhandledRejection');
    else this.#fail('rejection', args[0]);
  }
}
