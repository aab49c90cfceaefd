import { currentLoop } from '../host/active-run.ts';
import { intercept, takeOver } from '../host/replace.ts';
import type { Loop } from '../loop/loop.ts';
import { NO_OR_YES } from '../loop/scheduler.ts';
import { internalModule, isLoaded } from '../node/modules.ts';
import type { NativeMethod } from '../node/native-types.ts';
import { forReal } from '../node/real.ts';
import { unsupportedNode } from '../node/unsupported.ts';
import { inBackground } from './background.ts';

type HooksThread = { makeSyncRequest: NativeMethod };

let isInstalled = false;
const realHooks = new WeakSet<object>();
const quickCallbacks = new WeakMap<object, boolean>();

/** The thread may answer before Node has begun to wait. One choice holds for all the requests of a callback. */
function answersAtOnce({ running, scheduler }: Loop): boolean {
  if (!running || !scheduler) return false;
  const question = 'does the thread of the module hooks answer before Node waits for it?';
  if (!quickCallbacks.has(running))
    quickCallbacks.set(running, scheduler.choose({ kind: 'io', alternatives: NO_OR_YES, question }) === 1);
  return quickCallbacks.get(running)!;
}

/** Hooks from before the run that work on this thread are no more the program's than those on their own thread are. */
function keepSynchronousHooksReal(): void {
  const id = 'internal/modules/customization_hooks';
  if (!isLoaded(id)) return;
  const { resolveHooks, loadHooks } = internalModule(id);
  for (const [list, name] of [
    [resolveHooks, 'resolve'],
    [loadHooks, 'load'],
  ] as const) {
    list.forEach((hooks, index) => {
      if (realHooks.has(hooks)) return;
      list[index] = { ...hooks, [name]: (...args: unknown[]) => forReal(() => hooks[name]!(...args)) };
      realHooks.add(list[index]);
    });
  }
}

/**
 * Module hooks, such as those of tsx, run on a thread of their own. Node waits for that with `Atomics.waitAsync`, which
 * no async hook sees. In a run the request is made at once, and its answer enters at a poll, or at once if the
 * thread was quick. Call this whenever hooks
 * may have been registered.
 */
export function installLoaderHooks(): void {
  keepSynchronousHooksReal();
  const id = 'internal/modules/esm/hooks';
  if (isInstalled || !isLoaded(id)) return;
  isInstalled = true;
  const { HooksProxy, AsyncLoaderHookWorker = HooksProxy } = internalModule(id);
  if (!AsyncLoaderHookWorker) throw unsupportedNode(`${id} has no class for its thread`);
  intercept<HooksThread>(AsyncLoaderHookWorker.prototype, 'makeAsyncRequest', (thread, args, request) => {
    const loop = currentLoop();
    if (!loop) return request();
    const ask = async () => thread.makeSyncRequest(...args);
    return answersAtOnce(loop) ? forReal(ask) : inBackground(loop, 'a module hook', ask);
  });
}

/** The thread that `module.register` starts belongs to the process, not to the run that happens to start it. */
export function installRegister(): void {
  takeOver(process.getBuiltinModule('node:module'), 'register', (_loop, args, self, register) => {
    forReal(() => Reflect.apply(register, self, args));
    installLoaderHooks();
  });
}
