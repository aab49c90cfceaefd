import type { AsyncScope } from '../node/async-scope.ts';
import { nativeBinding } from '../node/bindings.ts';

/** Unwinds a callback whose throw Node has already reported, and found handled. */
export const REPORTED = Symbol('reported');

function reportThrow(error: unknown): never {
  if (error !== REPORTED) nativeBinding('errors').triggerUncaughtException(error, false);
  throw REPORTED;
}

/** Calls from the loop into the program. As in Node, a throw is reported with its domain and its store still current. */
export function callBack(context: AsyncScope, callback: () => void): void {
  context.runInAsyncScope(callback, reportThrow);
}
