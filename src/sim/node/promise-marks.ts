// Before Node 24, any async hook brings Node's own promise hooks with it. They cost more than a virtual timer does.
import type { AsyncHook } from 'node:async_hooks';
import { promiseHooks } from 'node:v8';

/** The promise whose reaction is running, while `enableLightly` stands in for Node's hooks. */
export let runningPromise: object | undefined;

/** Node's hooks put ids on every promise. */
const isNodeTracking = (): boolean => Object.getOwnPropertySymbols(Promise.resolve()).length > 0;

/**
 * Enables `hook`, with `init` told of each promise in its place unless other code needs Node's promise hooks anyway.
 * Node turns those on as soon as another hook is enabled. Returns how to stop `init`.
 */
export function enableLightly(hook: AsyncHook, init: (promise: object) => void): (() => void) | undefined {
  if (isNodeTracking()) return void hook.enable();
  const { createHook } = promiseHooks;
  promiseHooks.createHook = () => () => {};
  hook.enable();
  promiseHooks.createHook = createHook;
  return createHook({
    init,
    before: (promise) => void (runningPromise = promise),
    after: () => void (runningPromise = undefined),
  }) as () => void;
}
