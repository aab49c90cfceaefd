import { currentLoop } from '../loop/current.ts';
import type { Loop } from '../loop/loop.ts';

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
