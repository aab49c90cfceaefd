import { createRequire } from 'node:module';
import { sep } from 'node:path';
import { isMap } from 'node:util/types';
import { intercept } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { builtInUndiciModule, isLoaded, undiciParserInProgress } from '../../node/modules.ts';
import { forReal } from '../../node/real.ts';

type Wasm = {
  Module: new (bytes: unknown) => object;
  Instance: new (module: unknown, imports: unknown) => object;
  compile: unknown;
  instantiate: unknown;
};

type TimerWheel = { reset?: () => void };

const BUILT_IN = 'internal/deps/undici/undici';
/** Node's copy of undici and those from npm all keep the global dispatcher here. */
const DISPATCHERS = [1, 2].map((version) => Symbol.for(`undici.globalDispatcher.${version}`));

const builtInModules = new Map<string, unknown>();
/** undici was loaded before loopscope, so it may still be compiling its parser. */
let mayBeCompiling = false;

const symbolOf = (object: object, name: string) =>
  Object.getOwnPropertySymbols(object).find(({ description }) => description === name);

export const isUndiciSocket = (socket: object): boolean => symbolOf(socket, 'no ref') !== undefined;

/** One of undici's inner modules, from each copy that has been loaded. */
function undiciModules<Exports>(fileName: string): Exports[] {
  const { cache } = createRequire(process.execPath);
  const modules = Object.keys(cache)
    .filter((file) => file.endsWith(`${sep}${fileName}.js`) && file.includes(`${sep}undici${sep}`))
    .map((file) => cache[file]!.exports as unknown);
  if (isLoaded(BUILT_IN) && !builtInModules.has(fileName)) builtInModules.set(fileName, builtInUndiciModule(fileName));
  return (isLoaded(BUILT_IN) ? [...modules, builtInModules.get(fileName)] : modules) as Exports[];
}

/** Empties the pools of the dispatcher behind `fetch`, and undici's timer wheel, whose timer ended with the run. */
export function resetFetch(): void {
  const dispatchers = DISPATCHERS.flatMap((key) => (Reflect.get(globalThis, key) as object | undefined) ?? []);
  if (dispatchers.length === 0) return;
  for (const dispatcher of dispatchers) {
    const key = symbolOf(dispatcher, 'clients');
    const pools: unknown = key && Reflect.get(dispatcher, key);
    if (isMap(pools)) pools.clear();
  }
  for (const wheel of undiciModules<TimerWheel>('timers')) wheel.reset?.();
}

/** Call as a socket begins to connect. The loop stands still, so that the first run is like any other. */
export function awaitFetchParser(loop: Loop): void {
  if (!mayBeCompiling) return;
  mayBeCompiling = false;
  const ready = forReal(() => Promise.allSettled(undiciModules<object>('client-h1').map(undiciParserInProgress)));
  loop.beforePoll.push(() => ready);
}

const isCalledByUndici = () => new Error().stack?.includes('undici') ?? false;

/** Before version 7, undici compiles its HTTP parser on another thread as it loads. From now on that is done at once. */
export function installFetch(): void {
  const wasm = Reflect.get(globalThis, 'WebAssembly') as Wasm | undefined;
  if (!wasm) return;
  mayBeCompiling = DISPATCHERS.some((key) => key in globalThis);
  const atOnce = {
    compile: async ([bytes]: unknown[]) => new wasm.Module(bytes),
    instantiate: async ([module, imports]: unknown[]) => new wasm.Instance(module, imports),
  };
  for (const name of ['compile', 'instantiate'] as const)
    intercept(wasm, name, (_wasm, args, original) => (isCalledByUndici() ? atOnce[name](args) : original()));
}
