// What `AsyncResource` does, for objects that are made by the million. That class checks its arguments, and tells
// every async hook of each instance, even when the only hook is the one that the active run has enabled.
import { nativeBinding } from './bindings.ts';
import { internalModule } from './modules.ts';
import { NODE_TRAITS } from './versions.ts';

function load() {
  const { async_hook_fields: hookCounts, constants } = nativeBinding('async_wrap');
  const hooks = internalModule('internal/async_hooks');
  const frames = NODE_TRAITS.hasContextFrames ? internalModule('internal/async_context_frame') : undefined;
  return { hookCounts, kInit: constants.kInit, kDestroy: constants.kDestroy, frames, hooks };
}

let node: ReturnType<typeof load>;

/** The async context of the code that made it, in which callbacks can run later. */
export class AsyncScope {
  declare readonly asyncId: number;
  declare readonly triggerAsyncId: number;
  declare readonly contextFrame: unknown;

  constructor(type: string) {
    const { hookCounts, frames, hooks } = (node ??= load());
    this.triggerAsyncId = hooks.getDefaultTriggerAsyncId();
    this.asyncId = hooks.newAsyncId();
    if (frames) this.contextFrame = frames.current();
    if (hookCounts[node.kInit]! > 1) hooks.emitInit(this.asyncId, type, this.triggerAsyncId, this);
    if (hookCounts[node.kDestroy]! > 0) hooks.registerDestroyHook(this, this.asyncId);
  }

  /** Calls `callback` on this object. As in Node, `onThrow` is told of a throw while the context is still current. */
  runInAsyncScope(callback: () => void, onThrow: (error: unknown) => void): void {
    const { frames, hooks } = node;
    hooks.emitBefore(this.asyncId, this.triggerAsyncId, this);
    const prior = frames?.exchange(this.contextFrame);
    try {
      callback.call(this);
    } catch (error) {
      onThrow(error);
    } finally {
      frames?.set(prior);
      if (hooks.hasAsyncIdStack()) hooks.emitAfter(this.asyncId);
    }
  }
}
