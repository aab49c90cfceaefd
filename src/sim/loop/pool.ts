import { sep } from 'node:path';
import { peek } from '../node/queues.ts';
import { forReal, real } from '../node/real.ts';
import { IoOperation, type IoRequest } from './io.ts';
import type { Loop } from './loop.ts';
import { type Alternative, answer, mix, WAIT } from './scheduler.ts';

/** What a job or a synchronous call uses. Two conflict when one writes and a path of one is, or holds, one of the other. */
export interface Access {
  readonly paths: readonly string[];
  readonly writes: boolean;
}

export interface JobRequest<T> extends IoRequest {
  readonly access?: Access;
  /** The side effect, run with bindings passing through. Given a promise, the whole loop waits for it in real time. */
  work(): T | Promise<T>;
  /** For a job of several system calls: a state that others can see before it is done, such as an emptied file. */
  readonly firstHalf?: { readonly code: string; work(): unknown };
  /** The completion, run in poll. `error` is null unless `work` threw. */
  done(error: unknown, result: T): void;
}

export class PoolOperation<T = unknown> extends IoOperation {
  readonly request: JobRequest<T>;
  thread = -1;
  hasWorked = false;
  isHalfDone = false;
  /** Real work that has yet to end. */
  working: Promise<T> | undefined;
  /** It was seen not to have taken effect during this iteration, so this iteration's poll cannot deliver it. */
  unfinishedIn = -1;
  #error: unknown = null;
  #result: T | undefined;

  constructor(loop: Loop, request: JobRequest<T>) {
    super(loop, request);
    this.request = request;
  }

  get kind(): 'pool' {
    return 'pool';
  }

  work(): void {
    this.hasWorked = true;
    const fail = (error: unknown) => {
      this.#error = error;
      // The user's code may be told at once.
      this.quiet = false;
    };
    forReal(() => {
      try {
        const result = this.request.work();
        if (isPromise(result)) void (this.working = result).catch(fail);
        else this.#result = result;
      } catch (error) {
        fail(error);
      }
    });
    this.loop.observer?.tookEffect?.(this);
  }

  get halfway(): Alternative[] {
    const { firstHalf } = this.request;
    if (!firstHalf || this.isHalfDone) return [];
    return [{ ...answer(firstHalf.code, mix(this.key, 1)), site: this.site }];
  }

  workHalfway(): void {
    this.isHalfDone = true;
    try {
      forReal(() => this.request.firstHalf!.work());
    } catch {
      // The whole job meets the same error.
    }
  }

  run(): void {
    if (!this.working) return this.request.done(this.#error, this.#result as T);
    const { state, value } = peek(this.working);
    if (state === 'rejected') this.request.done(value, undefined as T);
    else this.request.done(null, value as T);
  }
}

const isPromise = real.process.getBuiltinModule('node:util').types.isPromise as <T>(
  value: T | Promise<T>,
) => value is Promise<T>;

const holds = (folder: string, path: string) => path.startsWith(folder) && (path[folder.length] ?? sep) === sep;

export function conflict(a: Access, b: Access): boolean {
  return (
    (a.writes || b.writes) && a.paths.some((one) => b.paths.some((other) => holds(one, other) || holds(other, one)))
  );
}

const MAX_THREADS = 1024;

const sizeFrom = (setting = '4') => Math.min(Number.parseInt(setting, 10) >>> 0 || 1, MAX_THREADS);

/** libuv's thread pool. */
export class Pool {
  /** Jobs that hold a thread, oldest first. */
  readonly running: PoolOperation[] = [];
  readonly #loop: Loop;
  #waiting: PoolOperation[] = [];
  #waitingFrom = 0;
  readonly #waitingLookups: PoolOperation[] = [];
  #size: number | undefined;

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  /** Like libuv, it reads `UV_THREADPOOL_SIZE` at its first use. */
  get size(): number {
    return (this.#size ??= sizeFrom(real.process.env.UV_THREADPOOL_SIZE));
  }

  get waiting(): PoolOperation[] {
    return [...this.#waiting.slice(this.#waitingFrom), ...this.#waitingLookups];
  }

  submit<T>(request: JobRequest<T>): void {
    const job = new PoolOperation(this.#loop, request);
    this.#loop.observer?.queued?.(job);
    (job.io === 'dns' ? this.#waitingLookups : this.#waiting).push(job);
    this.#startNext(undefined);
  }

  /** Call before a synchronous use of files: running jobs may have got there first. */
  beforeAccess(access: Access): void {
    this.#loop.clock.catchUp?.();
    this.#settleRivals(access, undefined);
  }

  /** Does the job's work, unless that has happened, and gives its thread to the next one. */
  finish(job: PoolOperation): void {
    this.#takeEffect(job);
    this.running.splice(this.running.indexOf(job), 1);
    this.#startNext(job);
  }

  #takeEffect(job: PoolOperation): void {
    if (job.hasWorked) return;
    job.hasWorked = true;
    if (job.request.access) this.#settleRivals(job.request.access, job);
    job.work();
  }

  /** The moment of a side effect matters only to what uses the same files, so it is decided only then. */
  #settleRivals(access: Access, user: PoolOperation | undefined): void {
    const loop = this.#loop;
    const { scheduler, clock, iteration } = loop;
    for (const rival of this.running) {
      if (rival.hasWorked || !rival.request.access || !conflict(access, rival.request.access)) continue;
      if (rival.earliest > clock.now) continue;
      const isFirst = user ? rival.latest + clock.stallMs < user.earliest : rival.isCertain;
      const question = `has ${loop.nameOf(rival)} taken effect before ${user ? loop.nameOf(user) : 'a synchronous call'}?`;
      const alternatives = [WAIT, rival, ...rival.halfway];
      const chosen = isFirst ? 1 : scheduler?.choose({ kind: 'effect', subject: user, alternatives, question });
      if (chosen === 2) rival.workHalfway();
      if (chosen === 1) this.#takeEffect(rival);
      else if (!user) rival.unfinishedIn = loop.phase === 'poll' ? iteration : -1;
    }
  }

  #startNext(freedBy: PoolOperation | undefined): void {
    const { running } = this;
    while (running.length < this.size) {
      const job = this.#takeWaiting();
      if (!job) return;
      job.thread = 0;
      while (running.some((other) => other.thread === job.thread)) job.thread++;
      if (freedBy) {
        job.earliest = Math.max(job.earliest, freedBy.earliest + job.minMs);
        job.latest = Math.max(job.latest, Math.min(freedBy.latest, this.#loop.clock.now) + job.maxMs);
      }
      running.push(job);
      this.#loop.observer?.started?.(job, job.thread);
    }
  }

  /** Name lookups queue apart, and hold at most half of the threads. */
  #takeWaiting(): PoolOperation | undefined {
    const job = this.#waiting[this.#waitingFrom];
    const lookup = this.#waitingLookups[0];
    if (lookup && (!job || lookup.id < job.id)) {
      const lookups = this.running.filter((other) => other.io === 'dns').length;
      if (lookups < (this.size + 1) >> 1) return this.#waitingLookups.shift();
    }
    if (job && ++this.#waitingFrom * 2 >= this.#waiting.length) {
      this.#waiting = this.#waiting.slice(this.#waitingFrom);
      this.#waitingFrom = 0;
    }
    return job;
  }
}
