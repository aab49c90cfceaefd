import type { EventEmitter } from 'node:events';
import type { Loop } from '../loop/loop.ts';
import { callIn, isInside } from './inside.ts';
import { isRunnerListener } from './runner.ts';

const EVENTS = ['uncaughtException', 'unhandledRejection', 'rejectionHandled'] as const;
type ErrorEvent = (typeof EVENTS)[number];
type Listener = (...args: unknown[]) => void;

/**
 * For the length of a run, takes the place of the test runner's listeners on the real `process`. What comes from
 * outside the simulation is passed on to them. An error from inside fails the run, unless a listener that the run
 * itself added is there to handle it. The user's other listeners hear of it, but do not hide it.
 */
export class ProcessErrors {
  readonly #loop: Loop;
  /** The real `process`, then the one that the test sees if that is another, as under Jest. */
  readonly #emitters: EventEmitter[];
  readonly #fail: (kind: 'exception' | 'rejection', error: unknown) => void;
  readonly #earlier: Listener[] = [];
  readonly #undo: (() => void)[] = [];

  constructor(loop: Loop, visible: EventEmitter, fail: (kind: 'exception' | 'rejection', error: unknown) => void) {
    this.#loop = loop;
    this.#emitters = visible === process ? [process] : [process, visible];
    this.#fail = fail;
    for (const event of EVENTS) this.#takeOver(event);
  }

  /** Also removes what the run added, as a run that was cut short never reaches its own `finally`. */
  restore(): void {
    for (const undo of this.#undo) undo();
  }

  #takeOver(event: ErrorEvent): void {
    const host: EventEmitter = process;
    const runners: Listener[] = [];
    for (const emitter of this.#emitters) {
      for (const listener of emitter.listeners(event) as Listener[]) {
        const isRunners = emitter === host && (this.#emitters.length > 1 || isRunnerListener(listener));
        (isRunners ? runners : this.#earlier).push(listener);
      }
    }
    const own = (...args: unknown[]) => {
      const isOurs = isInside() || (event === 'uncaughtException' && this.#loop.hasJustThrown);
      if (isOurs) callIn(() => this.#caught(event, args));
      else this.#passOn(event, args, runners, own);
    };
    this.#earlier.push(own);
    for (const listener of runners) host.off(event, listener);
    host.prependListener(event, own);
    this.#undo.push(() => {
      host.off(event, own);
      for (const emitter of this.#emitters)
        for (const listener of this.#added(emitter, event)) emitter.off(event, listener);
      for (const listener of runners.toReversed()) host.prependListener(event, listener);
    });
  }

  #added(emitter: EventEmitter, event: ErrorEvent): Listener[] {
    return (emitter.listeners(event) as Listener[]).filter((listener) => !this.#earlier.includes(listener));
  }

  #isHandled(event: ErrorEvent): boolean {
    return this.#emitters.some((emitter) => this.#added(emitter, event).length > 0);
  }

  #caught(event: ErrorEvent, args: unknown[]): void {
    const [error] = args;
    const isHandled = event === 'rejectionHandled' || this.#isHandled(event);
    // With no listener for it, Node raises a rejection as an exception.
    const becomesException = !isHandled && event === 'unhandledRejection' && this.#isHandled('uncaughtException');
    this.#emitters[1]?.emit(event, ...args);
    if (becomesException) (process as EventEmitter).emit('uncaughtException', error, 'unhandledRejection');
    else if (!isHandled) this.#fail(event === 'uncaughtException' ? 'exception' : 'rejection', error);
  }

  #passOn(event: ErrorEvent, args: unknown[], runners: Listener[], own: Listener): void {
    for (const listener of runners) listener.apply(process, args);
    if (event === 'rejectionHandled' || runners.length > 0 || process.listenerCount(event) > 1) return;
    // Nobody else listens, so this must end the process as it would have without the simulation.
    if (event === 'uncaughtException') process.off(event, own);
    process.nextTick(() => {
      throw args[0];
    });
  }
}
