// What `AsyncResource` does, for objects that are made by the million. That class checks its arguments, and tells
// every async hook of each instance, even when the only hook is the one that the active run has enabled.
import { nativeBinding } from './bindings.ts';
import { internalModule } from './modules.ts';
import { NODE_TRAITS } from './versions.ts';

function load() {
  const { async_hook_fields: hookCounts, constants } = nativeBinding('async_wrap');
  const {
    newAsyncId,
    getDefaultTriggerAsyncId,
    emitInit,
    emitBefore,
    emitAfter,
    hasAsyncIdStack,
    registerDestroyHook,
  } = internalModule('internal/async_hooks');
  const frames = NODE_TRAITS.hasContextFrames ? internalModule('internal/async_context_frame') : undefined;
  return {
    hookCounts,
    kInit: constants.kInit,
    kDestroy: constants.kDestroy,
    frames,
    newAsyncId,
    getDefaultTriggerAsyncId,
    emitInit,
    emitBefore,
    emitAfter,
    hasAsyncIdStack,
    registerDestroyHook,
  };
}

let node: ReturnType<typeof load>;

/** The async context of the code that made it, in which callbacks can run later. */
export class AsyncScope {
  declare readonly asyncId: number;
  declare readonly triggerAsyncId: number;
  declare readonly contextFrame: unknown;

  constructor(type: string) {
    const { hookCounts, frames } = (node ??= load());
    this.triggerAsyncId = node.getDefaultTriggerAsyncId();
    this.asyncId = node.newAsyncId();
    if (frames) this.contextFrame = frames.current();
    if (hookCounts[node.kInit]! > 1) node.emitInit(this.asyncId, type, this.triggerAsyncId, this);
    if (hookCounts[node.kDestroy]! > 0) node.registerDestroyHook(this, this.asyncId);
  }

  /** Calls `callback` on this object. As in Node, `onThrow` is told of a throw while the context is still current. */
  runInAsyncScope(callback: () => void, onThrow: (error: unknown) => void): void {
    const { frames } = node;
    node.emitBefore(this.asyncId, this.triggerAsyncId, this);
    const prior = frames?.exchange(this.contextFrame);
    try {
      callback.call(this);
    } catch (error) {
      onThrow(error);
    } finally {
      frames?.set(prior);
      if (node.hasAsyncIdStack()) node.emitAfter(this.asyncId);
    }
  }
}
