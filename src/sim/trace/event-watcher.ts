// Sees which events Node emits to listeners of the user's. No hook reports that, so it wraps EventEmitter's methods.
import { EventEmitter } from 'node:events';
import type { Place } from '../../model/finding.ts';
import { currentLoop } from '../host/active-run.ts';
import { disguise } from '../host/replace.ts';
import { real } from '../node/real.ts';
import { captureStack, siteOf } from './sites.ts';
import type { Sources } from './sources.ts';

export interface EventListener {
  /** Node, and not the user's code, is about to call the listener that the user added at `site`. */
  emitting(event: string, site: Place, isOfProcess: boolean): void;
  /** Nothing has caught `error`. */
  uncaught(error: unknown, isRejection: boolean): void;
}

type Method = (this: EventEmitter, ...args: unknown[]) => unknown;
type Callback = object & { listener?: object };

const ADDS_A_LISTENER = /(?:^|\.)(?:on|once|addListener|prepend(?:Once)?Listener|addEventListener)$/;

/** Returns how to stop. */
export function watchEvents(listener: EventListener, sources: Sources): () => void {
  const prototype = EventEmitter.prototype as unknown as Record<string, Method>;
  const listenersOf = prototype.rawListeners!;
  /** The user's listeners, and the lines that added them. */
  const sites = new WeakMap<object, Place>();
  let isWatching = true;

  function adding(_emitter: EventEmitter, [, callback]: unknown[]): void {
    if (typeof callback !== 'function') return;
    const stack = captureStack();
    const site = siteOf(stack);
    if (!site) return;
    // Inside a call such as `listen(port, callback)`, Node adds listeners of its own as well as the user's.
    const isUsers =
      !stack.api ||
      ADDS_A_LISTENER.test(stack.api) ||
      sources.defines(stack, (callback as Callback).listener ?? callback);
    if (isUsers) sites.set(callback, site);
  }

  function emitting(emitter: EventEmitter, [event, error, origin]: unknown[]): void {
    const isOfProcess = emitter === real.process;
    if (isOfProcess && event === 'uncaughtExceptionMonitor') listener.uncaught(error, origin === 'unhandledRejection');
    const site = (listenersOf.call(emitter, event) as object[]).map((each) => sites.get(each)).find(Boolean);
    if (site && captureStack().frames.length === 0) listener.emitting(String(event), site, isOfProcess);
  }

  const watchers = { emit: emitting, on: adding, addListener: adding, prependListener: adding };
  const restorers = Object.entries(watchers).map(([name, watch]) => {
    const original = prototype[name]!;
    const wrapper: Method = function (...args) {
      if (isWatching && this && currentLoop()) watch(this, args);
      return Reflect.apply(original, this, args);
    };
    prototype[name] = disguise(wrapper, original);
    // Other code may have wrapped it since, as `node:domain` does, and then ours stays and only passes calls on.
    return () => prototype[name] === wrapper && (prototype[name] = original);
  });
  return () => {
    isWatching = false;
    for (const restore of restorers) restore();
  };
}
