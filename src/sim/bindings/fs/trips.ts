import type { Loop } from '../../loop/loop.ts';
import { Job, type JobRequest } from '../../loop/pool.ts';
import type { NativeRequest } from '../native.ts';
import { fsBinding } from './calls.ts';

export type Settle = (error: unknown, result?: unknown) => void;

/** Answers in the form that was asked for: through the request, or with a promise. */
export function answer(request: unknown, start: (settle: Settle) => void): Promise<unknown> | undefined {
  if (request === fsBinding().kUsePromises) {
    return new Promise((resolve, reject) => start((error, result) => (error ? reject(error) : resolve(result))));
  }
  const native = request as NativeRequest;
  start((error, result) => {
    if (error || result === undefined) native.oncomplete(error);
    else native.oncomplete(null, result);
  });
  return undefined;
}

/** Whether Node itself asks for this trip, as the next step of a call such as `readFile`. Reads the stack. */
function isAskedByNode(): boolean {
  // oxlint-disable-next-line typescript/unbound-method -- it is only put back
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.stackTraceLimit = 20;
  Error.prepareStackTrace = (_, frames) => frames;
  const frames = new Error().stack as unknown as NodeJS.CallSite[];
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const ownFile = frames[0]?.getFileName();
  return frames.every((frame) => {
    const file = frame.getFileName();
    return frame.isAsync() || !file || file === ownFile || file.startsWith('node:');
  });
}

/** One trip to the thread pool. */
export function submitTrip<T>(loop: Loop, request: Omit<JobRequest<T>, 'io'>): void {
  const { running } = loop;
  // Only a trace and a set latency care which call a trip belongs to.
  const matters = loop.captureSite !== undefined || loop.latencies.fs.minMs > 0;
  const continues = matters && running instanceof Job && running.io === 'fs' && isAskedByNode();
  loop.pool.submit({ io: 'fs', continues, site: continues ? running.site : undefined, ...request });
}
