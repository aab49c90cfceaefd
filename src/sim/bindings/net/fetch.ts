import { takeOver } from '../replace.ts';
import { closureVariable, internalRequire } from '../internals.ts';

type Undici = { fetch: object; getGlobalDispatcher(): object };
type Wasm = {
  Module: new (bytes: unknown) => object;
  Instance: new (module: unknown, imports: unknown) => object;
  compile: unknown;
  instantiate: unknown;
};

let resetTimers: (() => void) | undefined;

/** Empties the pools of the dispatcher behind global `fetch`, and its timer wheel, whose timer ended with the run. */
export function resetFetch(): void {
  const undici = internalRequire<Undici>('internal/deps/undici/undici');
  const dispatcher = undici.getGlobalDispatcher();
  const key = Object.getOwnPropertySymbols(dispatcher).find(({ description }) => description === 'clients');
  if (key) (Reflect.get(dispatcher, key) as Map<string, unknown>).clear();
  resetTimers ??= closureVariable<() => { reset: () => void }>(undici.fetch, 'require_timers')().reset;
  resetTimers();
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
