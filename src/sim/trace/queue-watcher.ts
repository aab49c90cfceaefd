import { createHook } from 'node:async_hooks';
import { promiseHooks } from 'node:v8';
import { currentLoop } from '../host/active-run.ts';
import { captureStack, type Stack } from './sites.ts';

/** When something happened: in which step, and its place among all that was queued. */
export interface Stamp {
  readonly step: number;
  readonly sequence: number;
}

/** A tick or a microtask. */
export interface QueuedJob {
  readonly kind: 'tick' | 'microtask';
  readonly label: string;
  readonly stack: Stack | undefined;
  readonly queued: Stamp;
}

export interface QueueListener {
  /** Whether jobs are still worth the cost of a stack. */
  readonly wantsDetail: boolean;
  stamp(): Stamp;
  jobQueued(stack: Stack): void;
  jobBegins(job: QueuedJob): void;
}

const JOB_TYPES: Record<string, Pick<QueuedJob, 'kind' | 'label'> | undefined> = {
  TickObject: { kind: 'tick', label: 'process.nextTick' },
  Microtask: { kind: 'microtask', label: 'queueMicrotask' },
};

/** Node's own queues hold the ticks and microtasks, so hooks are the only way to see them. Returns how to stop. */
export function watchQueues(listener: QueueListener): () => void {
  const jobs = new Map<number, QueuedJob>();
  const reactions = new WeakMap<object, QueuedJob & { parent: object | undefined }>();
  const settled = new WeakMap<object, Stamp>();
  const describe = () => {
    const stack = listener.wantsDetail ? captureStack() : undefined;
    if (stack) listener.jobQueued(stack);
    return { stack, queued: listener.stamp() };
  };

  const hook = createHook({
    init(id, type) {
      const job = JOB_TYPES[type];
      if (job && currentLoop()) jobs.set(id, { ...job, ...describe() });
    },
    before(id) {
      const job = jobs.get(id);
      if (job && jobs.delete(id)) listener.jobBegins(job);
    },
  }).enable();

  const stopPromiseHooks = promiseHooks.createHook({
    init(promise, parent) {
      if (parent !== undefined && currentLoop())
        reactions.set(promise, { kind: 'microtask', label: 'promise', parent, ...describe() });
    },
    settled(promise) {
      if (listener.wantsDetail) settled.set(promise, listener.stamp());
    },
    before(promise) {
      const reaction = reactions.get(promise);
      if (!reaction) return;
      // A reaction joins the queue when it has been attached and its promise has settled.
      const ready = reaction.parent && settled.get(reaction.parent);
      listener.jobBegins(
        ready && ready.sequence > reaction.queued.sequence ? { ...reaction, queued: ready } : reaction,
      );
    },
  }) as () => void;

  return () => {
    hook.disable();
    stopPromiseHooks();
  };
}
