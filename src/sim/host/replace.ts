import type { Loop } from '../loop/loop.ts';
import type { NativeMethod } from '../node/native-types.ts';
import { unsupportedNode } from '../node/unsupported.ts';
import { currentLoop } from './active-run.ts';

type Call = (this: unknown, ...args: unknown[]) => unknown;
type Method = (this: never, ...args: never[]) => unknown;

/** Gives `wrapper` the name, length and other own properties of `original`, such as its promisified form. */
export function disguise<T extends object>(wrapper: object, original: T): T {
  const { prototype: _, ...properties } = Object.getOwnPropertyDescriptors(original) as PropertyDescriptorMap;
  return Object.defineProperties(wrapper, properties) as T;
}

/**
 * Replaces `target[name]` for good. Inside a simulation `virtual` answers; anywhere else the original does.
 * Returns the original.
 */
export function takeOver<Target extends object, Name extends keyof Target>(
  target: Target,
  name: Name,
  virtual: (loop: Loop, args: unknown[], self: unknown, original: Target[Name]) => unknown,
): Target[Name] {
  const original = target[name];
  if (!original) throw unsupportedNode(`the function ${String(name)} is missing`);
  function wrapper(this: unknown, ...args: unknown[]): unknown {
    const loop = currentLoop();
    return loop ? virtual(loop, args, this, original) : Reflect.apply(original as Method, this, args);
  }
  target[name] = disguise(wrapper, original as Target[Name] & object);
  return original;
}

/** Gives `target` a method of its own, which can call the one that it hides. */
export function shadow(
  target: object,
  name: string | symbol,
  method: (inherited: Call, args: unknown[]) => unknown,
): void {
  const inherited = (...args: unknown[]) =>
    (Reflect.get(Object.getPrototypeOf(target) as object, name) as Call).apply(target, args);
  Object.defineProperty(target, name, {
    value: (...args: unknown[]) => method(inherited, args),
    configurable: true,
    writable: true,
  });
}

type Replacement<Self> = (self: Self, args: unknown[], original: () => unknown) => unknown;

/** Replaces a method for good, inside a simulation and out. `original` is bound to the object that was called. */
export function intercept<Self = object>(target: object, name: string, replacement: Replacement<Self>): void {
  const original = (target as Record<string, NativeMethod | undefined>)[name];
  if (!original) throw unsupportedNode(`the function ${name} of ${target.constructor?.name ?? 'a binding'} is missing`);
  function wrapper(this: Self, ...args: unknown[]): unknown {
    return replacement(this, args, () => Reflect.apply(original!, this, args));
  }
  Object.defineProperty(target, name, { value: disguise(wrapper, original), configurable: true, writable: true });
}

/** The same for a method that only some releases of Node have. */
export function interceptIfPresent<Self = object>(target: object, name: string, replacement: Replacement<Self>): void {
  if (name in target) intercept(target, name, replacement);
}
