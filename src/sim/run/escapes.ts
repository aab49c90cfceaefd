import { createHook, type HookCallbacks } from 'node:async_hooks';
import { isBoundResource } from '../bindings/io.ts';
import { adopt } from '../bindings/adopt.ts';
import { currentLoop } from '../loop/current.ts';
import type { Loop } from '../loop/loop.ts';
import { isVirtual } from '../loop/operation.ts';

/** Node's own queues, which it drains after each virtual callback. */
export const isQueued = (type: string): boolean => type === 'PROMISE' || type === 'TickObject' || type === 'Microtask';

/** An `AsyncResource` made in JavaScript only carries a context. */
const isNative = (resource: object): boolean => !('runInAsyncScope' in resource);

/**
 * Call this from an async hook's `init`, for a resource made inside `loop`. Timers are moved onto the loop. The answer
 * is true for anything else that would call back in real time.
 */
export function escapes(loop: Loop, type: string, resource: object): boolean {
  if (isVirtual(type, resource) || isQueued(type) || adopt(loop, type, resource)) return false;
  return isNative(resource) && !isBoundResource(type);
}

/** Calls `onEscape`, on the stack that made it, for each resource that escapes. Returns a function that stops this. */
export function watchEscapes(onEscape: (type: string, resource: object) => void): () => void {
  const callbacks: HookCallbacks & { trackPromises: boolean } = {
    trackPromises: false,
    init(_id, type, _trigger, resource) {
      const loop = isQueued(type) ? undefined : currentLoop();
      if (loop && escapes(loop, type, resource)) onEscape(type, resource);
    },
  };
  const hook = createHook(callbacks).enable();
  return () => void hook.disable();
}
