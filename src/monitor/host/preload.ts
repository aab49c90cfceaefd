import { isMainThread, parentPort } from 'node:worker_threads';
import { LoopscopeError } from '../../model/errors.ts';
import { warn, warnOfFault } from '../warn.ts';
import { Engine } from './engine.ts';

/** Runs `start` on the main thread. A preload also runs in each worker and in the thread of loader hooks. */
export function preload(start: () => void): void {
  try {
    if (isMainThread) start();
    else if (parentPort) Engine.joinParent();
  } catch (error) {
    if (error instanceof LoopscopeError) warn(error.code, `${error.message} The monitor is off.`);
    else warnOfFault(error);
  }
}
