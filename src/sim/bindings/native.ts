import { OPERATION_TYPE } from '../loop/operation.ts';
import { AsyncScope } from '../node/async-scope.ts';
import type { NativeMethod, NativeRequest } from '../node/native-types.ts';
import { direct } from '../node/queues.ts';
import { forReal } from '../node/real.ts';

/** A handle's callbacks run in the async context that opened it, whoever caused them. */
export const captureContext = (): AsyncScope => new AsyncScope(OPERATION_TYPE);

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
