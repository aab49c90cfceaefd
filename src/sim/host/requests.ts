// Knows which HTTP request a piece of code serves, in a run that captures sites.
import { executionAsyncResource } from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { IncomingMessage } from 'node:http';
import { promiseHooks } from 'node:v8';
import type { Loop } from '../loop/loop.ts';

const REQUEST_START = 'http.server.request.start';

/** Express adds these. */
export type Request = IncomingMessage & { route?: { path?: unknown }; baseUrl?: string; originalUrl?: string };

/** `GET /users/:id`, or the path itself where no router has named it. */
export function nameOfRequest({ method, route, baseUrl = '', originalUrl, url = '' }: Request): string {
  const path = typeof route?.path === 'string' ? baseUrl + route.path : (originalUrl ?? url).split('?')[0];
  return `${method} ${path}`;
}

export class RequestTracker {
  readonly #loop: Loop;
  /** A continuation serves the request that was awaiting, whichever callback resumed it. */
  readonly #ofPromise = new WeakMap<object, Request | undefined>();
  #promise: object | undefined;
  /** The request whose own listeners are running. */
  #emitting: Request | undefined;
  /** The latest request, and the callback that handed it to the server's listeners. */
  #begun: { request: Request; resource: object; callback: number } | undefined;

  /** `inherited` gives the request of the callback or tick that is running. */
  constructor(loop: Loop, inherited: () => Request | undefined) {
    this.#loop = loop;
    const stop = promiseHooks.createHook({
      init: (promise) => void this.#ofPromise.set(promise, this.current(inherited)),
      before: (promise) => void (this.#promise = promise),
      after: () => void (this.#promise = undefined),
    }) as () => void;
    const onStart = (message: unknown) => this.#begin((message as { request: Request }).request);
    subscribe(REQUEST_START, onStart);
    loop.onStop(() => {
      stop();
      unsubscribe(REQUEST_START, onStart);
    });
  }

  current(inherited: () => Request | undefined): Request | undefined {
    if (this.#emitting) return this.#emitting;
    if (this.#promise) return this.#ofPromise.get(this.#promise);
    const { request, resource, callback } = this.#begun ?? {};
    return resource === executionAsyncResource() && callback === this.#loop.callbackCount ? request : inherited();
  }

  #begin(request: Request): void {
    // Its body comes in later callbacks, which the client's writes led to.
    const emit = (...args: unknown[]): unknown => {
      const outer = this.#emitting;
      this.#emitting = request;
      try {
        // oxlint-disable-next-line typescript/unbound-method -- it is called on the request
        return Reflect.apply((Object.getPrototypeOf(request) as Request).emit, request, args);
      } finally {
        this.#emitting = outer;
      }
    };
    this.#begun = { request, resource: executionAsyncResource(), callback: this.#loop.callbackCount };
    Object.defineProperty(request, 'emit', { value: emit, configurable: true, writable: true });
  }
}
