import { IoOperation } from '../loop/io.ts';
import type { Loop } from '../loop/loop.ts';
import type { LoopObserver } from '../loop/observer.ts';
import type { Operation } from '../loop/operation.ts';
import { PoolOperation } from '../loop/pool.ts';
import { type Choice, mix } from '../loop/scheduler.ts';
import type { UncertainClock } from '../loop/uncertain-clock.ts';

const keysOf = (operations: readonly { key: number }[]) => operations.map(({ key }) => key).join();

/**
 * Names the state of a run. The program's own state follows from which of its callbacks ran, in what order, and what
 * they saw. So two runs that agree on that and on the loop's queues have the same futures, however they differ in
 * where iterations ended or in the order of steps that ran none of the user's code.
 */
export class StateNamer implements LoopObserver {
  readonly #loop: Loop;
  readonly #clock: UncertainClock;
  // Two hashes of thirty bits each, since one alone would collide within a large search.
  #history = 0;
  #historyAgain = 1;
  #effects = 0;

  constructor(loop: Loop, clock: UncertainClock) {
    this.#loop = loop;
    this.#clock = clock;
  }

  before(operation: Operation): void {
    if (!(operation instanceof IoOperation && operation.quiet)) this.#remember(operation.key);
  }

  /** Reads may take effect in any order among themselves. A write divides them into before and after. */
  tookEffect(job: Operation): void {
    if (job instanceof PoolOperation && job.request.access?.writes) this.#remember(mix(this.#effects, job.key));
    this.#effects ^= job.key;
  }

  chose({ kind, alternatives }: Choice, answer: number): void {
    if (kind !== 'io' && kind !== 'clock') this.#remember(mix(alternatives[1]!.key, answer));
  }

  #remember(key: number): void {
    this.#history = mix(this.#history, key);
    this.#historyAgain = mix(this.#historyAgain, this.#history ^ (key >>> 3));
  }

  nameAt(choice: Choice): string {
    const loop = this.#loop;
    const { pool, kernel, poll, immediates, timers } = loop;
    const isPolling = loop.phase === 'poll';
    const describe = (operation: IoOperation) =>
      [
        operation.key,
        Math.max(0, Math.ceil(operation.earliest - loop.clock.now)),
        operation.isCertain ? 'due' : Math.ceil(operation.latest - loop.clock.now),
        isPolling && operation.id <= poll.horizon,
        operation instanceof PoolOperation && `${operation.hasWorked}${operation.unfinishedIn === loop.iteration}`,
      ].join();
    const parts = [
      this.#history,
      this.#historyAgain,
      choice.kind,
      choice.subject?.key,
      loop.iteration === 0,
      keysOf(choice.alternatives.toSorted((a, b) => a.key - b.key)),
      loop.phase,
      isPolling && `${poll.sharedDescriptor}${poll.isWaking}${keysOf(poll.events.toSorted((a, b) => a.key - b.key))}`,
      pool.running.map(describe).sort(),
      pool.waiting.map(describe),
      Array.from(kernel.streams.values(), (events) => events.map(describe).join()).sort(),
      Array.from(loop.wakeups.sent, ({ order }) => order),
      keysOf(immediates.queue),
      keysOf(loop.pendingCallbacks),
      keysOf(loop.closeCallbacks),
      keysOf(timers.lists.toSorted((a, b) => a.id - b.id).map(({ ms }) => ({ key: ms }))),
      this.#clock.describe(),
    ];
    return process.getBuiltinModule('node:crypto').hash('sha1', parts.join(';'), 'base64url').slice(0, 12);
  }
}
