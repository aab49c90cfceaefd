import { createRequire } from 'node:module';
import { sep } from 'node:path';
import { isMap } from 'node:util/types';
import { isLoaded } from '../native.ts';
import { takeOver } from '../replace.ts';
import { closureVariable, internalRequire } from '../internals.ts';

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

let builtInWheel: TimerWheel | undefined;

const symbolOf = (object: object, name: string) =>
  Object.getOwnPropertySymbols(object).find(({ description }) => description === name);

export const isUndiciSocket = (socket: object): boolean => symbolOf(socket, 'no ref') !== undefined;

function timerWheels(): TimerWheel[] {
  const { cache } = createRequire(process.execPath);
  const wheels = Object.keys(cache)
    .filter((file) => file.endsWith('timers.js') && file.includes(`${sep}undici${sep}`))
    .map((file) => cache[file]!.exports as TimerWheel);
  if (isLoaded(BUILT_IN)) {
    builtInWheel ??= closureVariable<() => TimerWheel>(
      internalRequire<{ fetch: object }>(BUILT_IN).fetch,
      'require_timers',
    )();
    wheels.push(builtInWheel);
  }
  return wheels;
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
  for (const wheel of timerWheels()) wheel.reset?.();
}

const isCalledByUndici = () => new Error().stack?.includes('undici') ?? false;

/**
 * Before Node 24, `fetch` compiles its HTTP parser on another thread at its first use. Done on the spot, the first run
 * is like any other.
 */
export function installFetch(): void {
  const wasm = Reflect.get(globalThis, 'WebAssembly') as Wasm | undefined;
  if (!wasm) return;
  const atOnce = {
    compile: async ([bytes]: unknown[]) => new wasm.Module(bytes),
    instantiate: async ([module, imports]: unknown[]) => new wasm.Instance(module, imports),
  };
  for (const name of ['compile', 'instantiate'] as const) {
    takeOver(wasm, name, (_loop, args, self, original) =>
      isCalledByUndici() ? atOnce[name](args) : Reflect.apply(original as () => unknown, self, args),
    );
  }
}
