import type { Loop } from '../../loop/loop.ts';
import { PoolOperation, type JobRequest } from '../../loop/pool.ts';
import { nativeBinding } from '../../node/bindings.ts';
import type { NativeRequest } from '../../node/native-types.ts';
import { isAskedByNode } from './callers.ts';

export type Settle = (error: unknown, result?: unknown) => void;

/** Answers in the form that was asked for: through the request, or with a promise. */
export function answer(request: unknown, start: (settle: Settle) => void): Promise<unknown> | undefined {
  if (request === nativeBinding('fs').kUsePromises) {
    return new Promise((resolve, reject) => start((error, result) => (error ? reject(error) : resolve(result))));
  }
  const native = request as NativeRequest & { cancel?: () => void };
  // Node cancels a request when its signal aborts. A job that already has a thread runs on all the same.
  if (native.cancel) native.cancel = () => {};
  start((error, result) => {
    if (error || result === undefined) native.oncomplete(error);
    else native.oncomplete(null, result);
  });
  return undefined;
}

export const codeOf = (step: string, partOf: string | undefined): string =>
  partOf ? `fs.${partOf} (${step})` : `fs.${step}`;

/** One trip to the thread pool. */
export function submitTrip<T>(loop: Loop, request: Omit<JobRequest<T>, 'io'>): void {
  const { running } = loop;
  // Only a set latency cares which call a trip belongs to.
  const matters = loop.latencies.fs.minMs > 0;
  const continues = matters && running instanceof PoolOperation && running.io === 'fs' && isAskedByNode();
  loop.pool.submit({ io: 'fs', continues, ...request });
}
