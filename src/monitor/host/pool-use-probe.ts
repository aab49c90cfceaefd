import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Worker } from 'node:worker_threads';
import { SLOT } from '../shared-state.ts';
import { activeRequests } from './active-handles.ts';
import type { ProbeType } from './probe.ts';

// The real one, as a host may put a proxy that checks each read in its place.
const { env } = process;
const NEW_WORKER = 'worker_threads';
const CHECK_MS = 100;
const POOL_REQUEST = /^(?:FSReq|Get(?:Addr|Name)InfoReq)/;

/** Helps the watchdog to tell whether the thread pool has started, which it must not cause. */
export const poolUseProbe: ProbeType = {
  name: 'pool-use',
  start({ state }) {
    let workers: WeakRef<Worker>[] = [];
    const countWorkers = () => {
      workers = workers.filter((worker) => (worker.deref()?.threadId ?? -1) > 0);
      state.slots[SLOT.workerThreads] = workers.length;
    };
    const onWorker = (message: unknown) => {
      workers.push(new WeakRef((message as { worker: Worker }).worker));
      countWorkers();
    };
    subscribe(NEW_WORKER, onWorker);
    let checkAt = 0;
    return {
      onBeat(at) {
        if (at < checkAt) return;
        checkAt = at + CHECK_MS;
        if (workers.length > 0) countWorkers();
        // Once the size is set, it no longer matters who starts the pool.
        state.slots[SLOT.poolUsed] ||= Number(
          env.UV_THREADPOOL_SIZE !== undefined ||
            activeRequests().some((request) => POOL_REQUEST.test(request.constructor.name)),
        );
      },
      stop: () => unsubscribe(NEW_WORKER, onWorker),
    };
  },
};
