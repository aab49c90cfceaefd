import { captureStack, plainCallSite } from '../host/call-stack.ts';
import type { CallSite } from '../messages.ts';

const RealPromise = Promise;
const ignore = () => {};
/** A promise that is resolved with this stays pending, so nothing chained to it ever runs. */
// oxlint-disable-next-line unicorn/no-thenable
const NEVER = { then: ignore };

/**
 * Calls back, from a microtask, with the async functions that wait for `promise`, innermost first. The list is empty if
 * it has settled, or has several waiters. The promise itself is not touched.
 *
 * V8 ends a stack trace with the functions that await the running job's promise, following `then` chains. A species
 * constructor can make `then` name any promise as its result, which leads V8 from a job of ours to that promise.
 */
export function readAwaiters(promise: object, done: (chain: CallSite[]) => void): void {
  const job = RealPromise.resolve().then(function capture() {
    const waiting = captureStack(capture).filter((site) => site.isAsync() && site.getFileName());
    done(waiting.map(plainCallSite));
    return NEVER;
  });
  function Species(executor: (resolve: () => void, reject: () => void) => void) {
    executor(ignore, ignore);
    return promise;
  }
  // Setting `constructor` on a promise would turn off V8's fast path for all of them.
  Object.setPrototypeOf(job, { constructor: { [Symbol.species]: Species } });
  void RealPromise.prototype.then.call(job);
}
