import type { NativeMethod } from '../node/native-types.ts';

const MODEL = Symbol('loopscope.model');

type Modelled = { [MODEL]?: object };

/** The object that answers for a native handle, if any does. */
export const modelOf = (handle: unknown): object | undefined => (handle as Modelled | undefined)?.[MODEL];

/**
 * Makes a function that has a model answer for a native handle, as far as the named members go. The handle stays an
 * instance of its class, which Node checks, and handles outside the simulation are not slowed down.
 */
export function standInFor(methods: readonly string[], fields: readonly string[] = []) {
  const members: PropertyDescriptorMap = {};
  for (const name of methods) {
    function forward(this: Modelled, ...args: unknown[]): unknown {
      return (this[MODEL] as Record<string, NativeMethod>)[name]!(...args);
    }
    members[name] = { value: forward, configurable: true, writable: true };
  }
  for (const name of fields) {
    members[name] = {
      get(this: Modelled) {
        return (this[MODEL] as Record<string, unknown> | undefined)?.[name];
      },
    };
  }
  const prototypes = new Map<object, object>();
  return (handle: object, model: object): void => {
    const native = Object.getPrototypeOf(handle) as object;
    if (!prototypes.has(native)) prototypes.set(native, Object.create(native, members) as object);
    (handle as Modelled)[MODEL] = model;
    Object.setPrototypeOf(handle, prototypes.get(native)!);
  };
}

/** Gives the handle back to Node. */
export function dropModel(handle: object): void {
  (handle as Modelled)[MODEL] = undefined;
  Object.setPrototypeOf(handle, Object.getPrototypeOf(Object.getPrototypeOf(handle)) as object);
}

/** Calls the method that the model hides. */
export function callNative(handle: object, name: string, ...args: unknown[]): unknown {
  const prototype = Object.getPrototypeOf(handle) as object;
  const native = (modelOf(handle) ? Object.getPrototypeOf(prototype) : prototype) as Record<string, NativeMethod>;
  return Reflect.apply(native[name]!, handle, args);
}
