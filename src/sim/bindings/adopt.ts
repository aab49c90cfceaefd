import type { Loop } from '../loop/loop.ts';
import { adoptImmediate, adoptTimeout } from './node-timers.ts';
import { adoptPort } from './ports.ts';
import { adoptWorker } from './workers.ts';

const ADOPTERS: Record<string, ((loop: Loop, resource: never) => unknown) | undefined> = {
  Timeout: adoptTimeout,
  Immediate: adoptImmediate,
  MESSAGEPORT: adoptPort,
  WORKER: adoptWorker,
};

/**
 * Node's own modules make timers and ports without the public functions, as does code that kept a reference to those
 * from before. Call this from an async hook's `init`: it moves such a resource onto the loop, and says whether it did.
 */
export function adopt(loop: Loop, type: string, resource: object): boolean {
  const adopter = ADOPTERS[type];
  adopter?.(loop, resource as never);
  return adopter !== undefined;
}
