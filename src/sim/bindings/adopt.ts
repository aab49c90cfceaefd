import { markAsInside } from '../host/active-run.ts';
import type { Loop } from '../loop/loop.ts';
import { noteSimulatedResource } from '../node/real-work.ts';
import { isBoundResource } from './io.ts';
import { adoptImmediate, adoptTimeout } from './node-timers.ts';
import { adoptPort } from './ports.ts';
import { adoptWorker } from './workers.ts';

const ADOPTERS: Record<string, ((loop: Loop, resource: never) => unknown) | undefined> = {
  Timeout: adoptTimeout,
  Immediate: adoptImmediate,
  MESSAGEPORT: adoptPort,
  WORKER: adoptWorker,
};

const REQUESTS = /REQ|(CONNECT|WRITE|SHUTDOWN|SEND|QUERY)WRAP/;
const CALLED_BY_HTTP2 = /^(HTTP2|WRITEWRAP|SHUTDOWNWRAP|JSSTREAM)/;

/** An `AsyncResource` made in JavaScript only carries a context. */
const isNative = (resource: object): boolean => !('runInAsyncScope' in resource);

/**
 * Node's own modules make timers and ports without the public functions, as does code that kept a reference to those
 * from before. This moves such a resource onto the loop as it is made. The answer is true for any other resource that
 * would call back in real time.
 */
export function escapesUnlessAdopted(loop: Loop, type: string, resource: object): boolean {
  if (loop.beforeEveryPoll.size > 0 && CALLED_BY_HTTP2.test(type)) markAsInside(resource);
  if (REQUESTS.test(type)) noteSimulatedResource(resource);
  const adopter = ADOPTERS[type];
  adopter?.(loop, resource as never);
  return !adopter && isNative(resource) && !isBoundResource(type);
}
