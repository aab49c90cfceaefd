import { type AsyncHook, AsyncResource, asyncWrapProviders } from 'node:async_hooks';
import { now } from '../clock.ts';
import type { Interval, PoolAnswer } from '../messages.ts';
import { enableWithoutPromises, isNativeResource } from './async-hook.ts';
import { captureStack, plainCallSite } from './call-stack.ts';
import type { FollowedRequest } from './requests.ts';

const MAX_JOBS = 2000;
const STACK_DEPTH = 14;
/** A stack costs about 10 µs, so past this many in one beat, jobs are timed without one. */
const STACKS_PER_BEAT = 40;
const CERTAIN = /^(?:FSREQCALLBACK|FSREQPROMISE|GET(?:ADDR|NAME)INFOREQWRAP)$/;
/** Crypto makes these for synchronous calls too. */
const POSSIBLE = /^(?:ZLIB|(?!HTTP)\w+REQUEST)$/;
const NEVER = new Set(Object.keys(asyncWrapProviders).filter((type) => !CERTAIN.test(type) && !POSSIBLE.test(type)));
const IN_JAVASCRIPT = new Set(['Timeout', 'Immediate', 'TickObject', 'Microtask', 'PROMISE']);

type Job = {
  submittedAt: number;
  doneAt: number | null;
  stack: NodeJS.CallSite[];
  request: FollowedRequest | null;
  /** Known to be in the pool. Other jobs count only once they complete. */
  certain: boolean;
  /** An add-on's name for its resource. */
  addOn: string | null;
  /** A zlib stream goes back to the pool for each chunk. */
  repeats: boolean;
};

const isOutsideNode = (site: NodeJS.CallSite) => site.getFileName()?.startsWith('node:') === false;

/** From Node 26 these have no callback to tell them from synchronous calls. */
const isWebCryptoJob = (site: NodeJS.CallSite) =>
  site.getFileName() === 'node:internal/crypto/util' && site.getFunctionName() === 'jobPromise';

/** The frames that made a resource, without those of the hook that heard of it. */
function submittingStack(): NodeJS.CallSite[] {
  const stack = captureStack(submittingStack);
  const start = stack.findIndex((site) => site.getFileName() === 'node:internal/async_hooks') + 1;
  return stack.slice(start, start + STACK_DEPTH);
}

/** Notes who sends work to the thread pool. Nothing else in Node lists crypto, zlib or add-on jobs. */
export class PoolJobs {
  readonly #currentRequest: () => FollowedRequest | null;
  readonly #open = new Map<number, Job>();
  #done: Job[] = [];
  #unsettled: [id: number, resource: object][] = [];
  #completing: Job | undefined;
  #stacksLeft = STACKS_PER_BEAT;
  #hook: AsyncHook | undefined;
  #since: number | null = null;
  #until = 0;

  constructor(currentRequest: () => FollowedRequest | null) {
    this.#currentRequest = currentRequest;
  }

  /** For a caller that has a hook already, and will pass on what it hears. */
  watchAlways(): void {
    this.#hook?.disable();
    this.#until = Number.POSITIVE_INFINITY;
    this.#since ??= now();
  }

  watchFor(ms: number): void {
    this.#until = Math.max(this.#until, now() + ms);
    if (this.#since !== null) return;
    this.#since = now();
    this.#hook = enableWithoutPromises({
      init: (id, type, _trigger, resource) => IN_JAVASCRIPT.has(type) || this.created(id, type, resource),
      before: (id) => this.completed(id),
    });
  }

  get hasSeenJob(): boolean {
    return this.#done.length > 0 || [...this.#open.values()].some((job) => job.certain);
  }

  stop(): void {
    this.#hook?.disable();
    this.#hook = this.#completing = undefined;
    this.#since = null;
    this.#until = 0;
    this.#open.clear();
    this.#done = [];
    this.#unsettled = [];
  }

  /** Call at each beat. By then a crypto job has its callback, if it will ever have one. */
  tidy(at: number): void {
    if (this.#since === null) return;
    for (const [id, resource] of this.#unsettled.splice(0)) {
      const job = this.#open.get(id);
      if (job && 'ondone' in resource) job.certain = true;
      else this.#open.delete(id);
    }
    this.#stacksLeft = STACKS_PER_BEAT;
    this.#completing = undefined;
    // A stack holds on to its receivers, and a job matters only to a wait that it overlaps.
    if (this.#open.size === 0 && at - (this.#done.at(-1)?.doneAt ?? at) > 5000) this.#done = [];
    if (at > this.#until) this.stop();
  }

  during({ from, to }: Interval): PoolAnswer {
    this.tidy(from);
    // An add-on's open resources are jobs in the pool if others of their name have completed, as jobs do.
    const finishing = new Set(this.#done.flatMap(({ addOn }) => addOn ?? []));
    const open = [...this.#open.values()].filter(
      ({ certain, addOn }) => certain || (addOn !== null && finishing.has(addOn)),
    );
    const jobs = [...this.#done, ...open].filter((job) => job.submittedAt <= to && (job.doneAt ?? to) >= from);
    return {
      jobs: jobs.map(({ submittedAt, doneAt, stack, request }) => ({
        submittedAt,
        doneAt,
        stack: stack.map(plainCallSite),
        request: request?.info(submittedAt) ?? null,
      })),
      watchedSince: this.#since,
      sizeSetting: process.env.UV_THREADPOOL_SIZE,
    };
  }

  created(id: number, type: string, resource: object): void {
    if (NEVER.has(type)) return;
    const fromAddOn = !isNativeResource(type);
    if (fromAddOn && resource instanceof AsyncResource) return;
    if (this.#open.size >= MAX_JOBS && !this.#dropUncertain()) return;
    let stack = this.#stacksLeft-- > 0 ? submittingStack() : [];
    const certain = CERTAIN.test(type) || stack.some(isWebCryptoJob);
    // The later steps of a `readFile` start from Node's own callbacks.
    if (this.#completing && stack.length > 0 && !stack.some(isOutsideNode)) stack = this.#completing.stack;
    const repeats = type === 'ZLIB';
    this.#open.set(id, {
      submittedAt: now(),
      doneAt: null,
      stack,
      request: this.#currentRequest(),
      certain,
      addOn: fromAddOn ? type : null,
      repeats,
    });
    if (!certain && !fromAddOn && !repeats) this.#unsettled.push([id, resource]);
  }

  #dropUncertain(): boolean {
    for (const [id, job] of this.#open) if (!job.certain) return this.#open.delete(id);
    return false;
  }

  completed(id: number): void {
    const job = this.#open.get(id);
    if (!job) return;
    job.doneAt = now();
    this.#completing = job;
    this.#open.delete(id);
    if (job.repeats) this.#open.set(id, { ...job, submittedAt: job.doneAt, doneAt: null });
    if (this.#done.push(job) > MAX_JOBS) this.#done = this.#done.slice(MAX_JOBS / 2);
  }
}
