import { type AsyncHook, asyncWrapProviders, createHook, type HookCallbacks } from 'node:async_hooks';
import v8 from 'node:v8';

export const isNativeResource = (type: string): boolean => Object.hasOwn(asyncWrapProviders, type);

/**
 * Enables an async hook that leaves promises alone. Node's tracking of promises is most of a hook's cost, and
 * puts symbols on each one that `console.log` shows. Node 20 and 22 have no option to decline it.
 */
export function enableWithoutPromises(callbacks: HookCallbacks): AsyncHook {
  const hook = createHook(callbacks);
  const alreadyTracked = Object.getOwnPropertySymbols(Promise.resolve()).length > 0;
  if (alreadyTracked) return hook.enable();
  const { promiseHooks } = v8;
  const original = promiseHooks.createHook;
  promiseHooks.createHook = () => () => {};
  try {
    return hook.enable();
  } finally {
    promiseHooks.createHook = original;
  }
}
