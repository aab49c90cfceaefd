import { readdirSync, rmSync } from 'node:fs';
import Module from 'node:module';
import { join } from 'node:path';
import process from 'node:process';
import { internalModule, isLoaded } from '../../sim/api/enumerate.ts';

type Listener = (...args: unknown[]) => void;

const loadCache = () => internalModule('internal/modules/esm/loader').getOrInitializeCascadedLoader().loadCache;

/** The ES modules of `--import` and the like. As on real Node they run once, before the script. */
export const preloadedModules = new Set(isLoaded('internal/modules/esm/loader') ? loadCache().keys() : []);

function rememberProperties(object: object): () => void {
  const saved = new Map(Reflect.ownKeys(object).map((key) => [key, Reflect.getOwnPropertyDescriptor(object, key)!]));
  return () => {
    for (const key of Reflect.ownKeys(object)) {
      if (typeof key === 'string' && !saved.has(key)) Reflect.deleteProperty(object, key);
    }
    for (const [key, descriptor] of saved) {
      if (descriptor.writable && Reflect.get(object, key) !== descriptor.value)
        Reflect.set(object, key, descriptor.value);
    }
  };
}

function rememberListeners(emitter: NodeJS.EventEmitter): () => void {
  const saved = new Set(emitter.eventNames().flatMap((name) => emitter.rawListeners(name)));
  return () => {
    for (const name of emitter.eventNames()) {
      for (const listener of emitter.rawListeners(name))
        if (!saved.has(listener)) emitter.off(name, listener as Listener);
    }
  };
}

/**
 * Returns a function that makes this process ready to run the script again, which is some fifty times faster than
 * starting another. What it fails to undo shows when the same schedule gives another result.
 */
export function rememberProcessState(): () => void {
  const { _cache: commonJsModules } = Module as unknown as { _cache: object };
  const cwd = process.cwd();
  const argv = [...process.argv];
  const folder = process.env.TMPDIR!;
  const restorers = [
    ...[globalThis, console, process.env, commonJsModules].map(rememberProperties),
    ...[process, process.stdout, process.stderr].map(rememberListeners),
  ];
  return () => {
    for (const restore of restorers) restore();
    for (const url of loadCache().keys()) if (!preloadedModules.has(url)) Map.prototype.delete.call(loadCache(), url);
    process.setUncaughtExceptionCaptureCallback(null);
    Object.assign(process, { exitCode: undefined, _exiting: false, mainModule: undefined, argv: [...argv] });
    if (process.cwd() !== cwd) process.chdir(cwd);
    for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true, force: true });
  };
}
