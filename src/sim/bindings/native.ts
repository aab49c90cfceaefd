import { AsyncResource } from 'node:async_hooks';
import { forReal } from '../loop/current.ts';
import { OPERATION_TYPE } from '../loop/operation.ts';
import { direct } from '../loop/undrained.ts';
import { internalBinding, internalRequire } from '../internals.ts';
import { disguise } from './replace.ts';

export type NativeMethod = (...args: unknown[]) => unknown;

/** What Node's JavaScript hands to a binding, which calls `oncomplete` on it. */
export interface NativeRequest {
  oncomplete(...results: unknown[]): void;
}

/** The part that all of libuv's handles share. */
export interface NativeHandle {
  close(done?: () => void): void;
  ref(): void;
  unref(): void;
  hasRef(): boolean;
}

/** libuv's number for an error, such as `ECONNRESET`, on this platform. */
export const errno = (code: string): number => internalBinding<Record<string, number>>('uv')[`UV_${code}`]!;

export const ownerKey = (): symbol => internalBinding<{ owner_symbol: symbol }>('symbols').owner_symbol;

/** The socket, server or stream that a handle works for. */
export const ownerOf = <Owner>(handle: object): Owner | undefined => (handle as Record<symbol, Owner>)[ownerKey()];

/** The error that Node makes of what a failed call left in its context object. */
export function uvError(context: object): Error {
  type Errors = { UVException?: new (context: object) => Error; uvException(context: object): Error };
  const errors = internalRequire<Errors>('internal/errors');
  return errors.UVException ? new errors.UVException(context) : errors.uvException(context);
}

/** A handle's callbacks run in the async context that opened it, whoever caused them. */
export const captureContext = (): AsyncResource => new AsyncResource(OPERATION_TYPE);

export const isLoaded = (id: string): boolean =>
  (process as unknown as { moduleLoadList: string[] }).moduleLoadList.includes(`NativeModule ${id}`);

/** Replaces a method for good, inside a simulation and out. `original` is bound to the object that was called. */
export function intercept<Self = object>(
  target: object,
  name: string,
  replacement: (self: Self, args: unknown[], original: () => unknown) => unknown,
): void {
  const original = (target as Record<string, NativeMethod | undefined>)[name];
  if (!original) return;
  function wrapper(this: Self, ...args: unknown[]): unknown {
    return replacement(this, args, () => Reflect.apply(original!, this, args));
  }
  Object.defineProperty(target, name, { value: disguise(wrapper, original), configurable: true, writable: true });
}

/**
 * Starts real work that ends by calling `target[name]`, and keeps that call for the virtual loop to make. `start`
 * gives a result only if the work could not begin.
 */
export function holdCallback(target: object, name: string, start: () => unknown): Promise<unknown[]> {
  const slots = target as Record<string, unknown>;
  const callback = slots[name];
  const outcome = forReal(
    () =>
      new Promise<unknown[]>((resolve) => {
        slots[name] = (...results: unknown[]) => {
          slots[name] = callback;
          resolve(results);
        };
        const failure = start();
        if (failure) (slots[name] as NativeMethod)(failure);
      }),
  );
  return direct(outcome);
}

/**
 * Has `relay` called when the request ends, and gives a function that passes the news on to Node. Node sets
 * `oncomplete` before it makes a request or just after, depending on the kind and the version.
 */
export function divertCompletion(request: NativeRequest, relay: NativeMethod): NativeRequest['oncomplete'] {
  // oxlint-disable-next-line typescript/unbound-method -- it is called on the request
  let callback = request.oncomplete as NativeMethod | undefined;
  Object.defineProperty(request, 'oncomplete', {
    get: () => relay,
    set(value: NativeMethod) {
      callback = value;
    },
  });
  return (...results) => void callback?.apply(request, results);
}
