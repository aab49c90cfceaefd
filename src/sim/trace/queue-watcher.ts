// Node's own queues hold the ticks and microtasks, so hooks are the only way to see them.
import { createHook } from 'node:async_hooks';
import { promiseHooks } from 'node:v8';
import { currentLoop } from '../host/active-run.ts';
import { nativeBinding } from '../node/bindings.ts';
import { peek } from '../node/queues.ts';
import type { Lineage, Provenance } from './lineage.ts';
import { ADOPTION, firstJobOf, INNER_THEN, type JobName, THENABLE } from './promise-jobs.ts';
import { captureStack, type TracedStack } from './sites.ts';
import type { Sources } from './sources.ts';

/** A tick or a microtask. */
export interface QueuedJob {
  readonly kind: 'tick' | 'microtask';
  name: JobName;
  /** Both are absent where the limits on detail were passed, or if the job was made before the trace began. */
  readonly origin: Provenance | undefined;
  readonly owner: TracedStack['caller'] | undefined;
  /** The step in which it joined its queue. */
  queuedAt: number;
}

export interface QueueListener {
  /** Whether a new job is still worth the cost of a stack. Asking counts against that limit. */
  wantsStack(): boolean;
  readonly isInModuleBody: boolean;
  /** The user's code has made a job. */
  userCodeRan(stack: TracedStack): void;
  jobBegins(job: QueuedJob): void;
}

/** A job that has been made and has not run. One that waits for a promise is not in the queue until that settles. */
type Waiting = QueuedJob & { readonly sequence: number; readonly parent?: Promise<unknown> };

const NAMED_TYPES: Record<string, Pick<QueuedJob, 'kind' | 'name'> | undefined> = {
  TickObject: { kind: 'tick', name: { label: 'process.nextTick' } },
  Microtask: { kind: 'microtask', name: { label: 'queueMicrotask' } },
};
const UNNAMED: JobName = { label: 'a promise job' };

export class QueueWatcher {
  /** The job that is on the stack. */
  running: QueuedJob | undefined;
  readonly stop: () => void;
  readonly #listener: QueueListener;
  readonly #lineage: Lineage;
  readonly #sources: Sources;
  /** By async id, or by the promise that the job settles. */
  readonly #waiting = new Map<number | object, Waiting>();
  readonly #makers = new WeakMap<object, Pick<QueuedJob, 'origin' | 'owner'>>();
  readonly #settled = new WeakMap<object, { queuedAt: number; sequence: number }>();
  #runningHandle: number | object | undefined;
  #sequence = 0;
  #step = 0;
  /** The step in which the microtask at the head of the queue was queued. */
  #headStep = 0;

  constructor(listener: QueueListener, lineage: Lineage, sources: Sources) {
    this.#listener = listener;
    this.#lineage = lineage;
    this.#sources = sources;
    // `captureStack` looks for a frame that is named `init`.
    const hook = createHook({
      init: (id, type) => this.#resourceMade(id, type),
      before: (id) => this.#begin(id),
      after: (id) => this.#end(id),
    }).enable();
    const stopPromiseHooks = promiseHooks.createHook({
      init: (promise, parent) => this.#promiseMade(promise, parent),
      settled: (promise) => this.#promiseSettled(promise),
      before: (promise) => this.#begin(promise),
      after: (promise) => this.#end(promise),
    }) as () => void;
    this.stop = () => {
      hook.disable();
      stopPromiseHooks();
    };
  }

  /**
   * V8 has no hook for a job joining the microtask queue. So a marker, which no hook sees, joins it as each step begins:
   * what runs between two markers was queued in that step.
   */
  stepBegins(step: number): void {
    this.#step = step;
    nativeBinding('task_queue').enqueueMicrotask(() => (this.#headStep = step));
  }

  /** The jobs that are in their queues and have not run, in order. */
  queued(): QueuedJob[] {
    const jobs = [...this.#waiting.values()].flatMap((job) => {
      if (job.name.job && (!job.parent || peek(job.parent).state === 'pending')) return [];
      const settled = job.parent && this.#settled.get(job.parent);
      return settled && settled.sequence > job.sequence ? { ...job, ...settled } : job;
    });
    return jobs.sort((a, b) => a.sequence - b.sequence);
  }

  /** Each `await` of the user's whose promise has not settled. */
  suspended(): QueuedJob[] {
    return [...this.#waiting.values()].filter(
      ({ name, owner, parent }) => name.job === 'await' && owner === 'user' && peek(parent!).state === 'pending',
    );
  }

  #maker(): Pick<QueuedJob, 'origin' | 'owner'> & { stack?: TracedStack } {
    if (!this.#listener.wantsStack()) return { origin: undefined, owner: undefined };
    const stack = captureStack();
    const owner = stack.caller === 'engine' ? (this.running?.owner ?? 'node') : stack.caller;
    return { origin: this.#lineage.begin(stack), owner, stack };
  }

  #resourceMade(id: number, type: string): void {
    const named = NAMED_TYPES[type];
    if (!named || !currentLoop()) return;
    const { origin, owner, stack } = this.#maker();
    if (stack?.frames.length) this.#listener.userCodeRan(stack);
    this.#waiting.set(id, { ...named, origin, owner, queuedAt: this.#step, sequence: this.#sequence++ });
  }

  #promiseMade(promise: object, parent: Promise<unknown> | undefined): void {
    if (!currentLoop()) return;
    const { origin, owner, stack } = this.#maker();
    if (!stack) return;
    this.#makers.set(promise, { origin, owner });
    const { running } = this;
    const context = { running: running?.name, isInModuleBody: this.#listener.isInModuleBody, sources: this.#sources };
    const name = firstJobOf(stack, parent !== undefined, context);
    if (!name) return;
    if (stack.frames.length > 0) this.#listener.userCodeRan(stack);
    if (name === ADOPTION) running!.name = INNER_THEN;
    // `await` wraps a value that is no promise in one, whose parent is the async function's. That is no reaction.
    const wrapper = parent && this.#waiting.get(parent);
    if (wrapper?.parent && wrapper.name.job !== 'reaction') this.#waiting.delete(parent!);
    const sequence = this.#sequence++;
    this.#waiting.set(promise, { kind: 'microtask', name, origin, owner, parent, queuedAt: this.#step, sequence });
  }

  #promiseSettled(promise: object): void {
    this.#waiting.delete(promise);
    this.#settled.set(promise, { queuedAt: this.#step, sequence: this.#sequence++ });
  }

  #begin(handle: number | object): void {
    const job = this.#waiting.get(handle) ?? (typeof handle === 'object' && this.#thenableJob(handle));
    if (!job) return;
    this.#waiting.delete(handle);
    if (job.kind === 'microtask') job.queuedAt = this.#headStep;
    this.running = job;
    this.#runningHandle = handle;
    this.#listener.jobBegins(job);
  }

  #end(handle: number | object): void {
    if (handle === this.#runningHandle) this.running = undefined;
  }

  /** Apart from its reaction, the only job that V8 runs for a promise calls `then` on what it was resolved with. */
  #thenableJob(promise: object): QueuedJob {
    const maker = this.#makers.get(promise);
    const origin = maker && this.#lineage.begin(undefined, undefined, maker.origin);
    return { kind: 'microtask', name: maker ? THENABLE : UNNAMED, origin, owner: maker?.owner, queuedAt: 0 };
  }
}
