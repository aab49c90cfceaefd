import { currentLoop } from '../host/active-run.ts';
import { intercept, takeOver } from '../host/replace.ts';
import { internalModule, isLoaded } from '../node/modules.ts';
import type { NativeMethod } from '../node/native-types.ts';
import { forReal } from '../node/real.ts';
import { unsupportedNode } from '../node/unsupported.ts';
import { inBackground } from './background.ts';

type HooksThread = { makeSyncRequest: NativeMethod };

let isInstalled = false;

/**
 * Module hooks, such as those of tsx, run on a thread of their own. Node waits for that with `Atomics.waitAsync`, which
 * no async hook sees. In a run the request is made at once, and its answer enters at a poll. Call this whenever hooks
 * may have been registered.
 */
export function installLoaderHooks(): void {
  const id = 'internal/modules/esm/hooks';
  if (isInstalled || !isLoaded(id)) return;
  isInstalled = true;
  const { HooksProxy, AsyncLoaderHookWorker = HooksProxy } = internalModule(id);
  if (!AsyncLoaderHookWorker) throw unsupportedNode(`${id} has no class for its thread`);
  intercept<HooksThread>(AsyncLoaderHookWorker.prototype, 'makeAsyncRequest', (thread, args, request) => {
    const loop = currentLoop();
    return loop ? inBackground(loop, 'a module hook', async () => thread.makeSyncRequest(...args)) : request();
  });
}

/** The thread that `module.register` starts belongs to the process, not to the run that happens to start it. */
export function installRegister(): void {
  takeOver(process.getBuiltinModule('node:module'), 'register', (_loop, args, self, register) => {
    forReal(() => Reflect.apply(register, self, args));
    installLoaderHooks();
  });
}
