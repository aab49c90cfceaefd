import type { AsyncResource } from 'node:async_hooks';
import { nativeBinding } from '../node/bindings.ts';

/** Unwinds a callback whose throw Node has already reported, and found handled. */
export const REPORTED = Symbol('reported');

function reportThrow(this: unknown, callback: () => void): void {
  try {
    callback.call(this);
  } catch (error) {
    if (error !== REPORTED) nativeBinding('errors').triggerUncaughtException(error, false);
    throw REPORTED;
  }
}

/** Calls from the loop into the program. As in Node, a throw is reported with its domain and its store still current. */
export function callBack(context: AsyncResource, callback: () => void): void {
  context.runInAsyncScope(reportThrow, context, callback);
}
