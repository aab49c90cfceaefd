import { performance } from 'node:perf_hooks';
import type { Exchange } from '../host/tags.ts';
import type { AcceptQueue, ServerHandle } from './accept-queue.ts';

const nodeTiming = performance.nodeTiming as typeof performance.nodeTiming & { uvMetricsInfo?: { loopCount: number } };
/** Steps of this size spread evenly over 0 to 1, and leave the host's `Math.random` alone. */
const GOLDEN_STEP = (Math.sqrt(5) - 1) / 2;
/** Connections that have been accepted in every poll for this long may be queueing. */
const QUEUE_AFTER_MS = 30;
const QUICK_RETURN_MS = 1;
const QUICK_RETURNS_OF_A_WAITING_CLIENT = 3;

/**
 * Bounds the moment when I/O became ready, which Node never sees. If the loop slept, it was when the poll returned.
 * If not, it was some time after the poll before that one.
 */
export class Polls {
  /** Counts the polls seen. */
  count = 0;
  earliestAt = 0;
  returnedAt = 0;
  #loopCount = -1;
  #idleMs = 0;
  #draw = 0;
  #acceptedInPoll = -2;
  /** The run of polls that have each accepted a connection: its start, its length, and its longest span between polls. */
  #run = { since: 0, length: 0, from: 0, to: 0 };
  readonly #queue: AcceptQueue;

  constructor(queue: AcceptQueue) {
    this.#queue = queue;
  }

  /** Call as each turn begins: the first turn after a poll marks its return. */
  observe(at: number): void {
    const idleMs = nodeTiming.idleTime;
    const loopCount = nodeTiming.uvMetricsInfo?.loopCount ?? this.#loopCount;
    if (idleMs === this.#idleMs && loopCount === this.#loopCount) return;
    const followsBusyTime = idleMs === this.#idleMs && loopCount === this.#loopCount + 1;
    this.earliestAt = followsBusyTime ? this.returnedAt : at;
    this.returnedAt = at;
    this.#idleMs = idleMs;
    this.#loopCount = loopCount;
    this.count++;
  }

  /** libuv accepts one connection in each poll, so those that come during a stall wait through several. */
  accept(connection: Exchange, listener: ServerHandle | null): void {
    const { earliestAt: from, returnedAt: to } = this;
    const continues = this.count - this.#acceptedInPoll <= 1 && from < to;
    const run = continues ? this.#run : (this.#run = { since: from, length: 0, from, to });
    run.length++;
    if (to - from > run.to - run.from) Object.assign(run, { from, to });
    this.#acceptedInPoll = connection.acceptedInPoll = this.count;
    const number = listener && this.#queue.accepted(listener, run.length > 1 && to - run.since > QUEUE_AFTER_MS, to);
    const measuredAt = number && this.#queue.arrivalOf(number, { at: run.since, arrived: number - run.length });
    const cameInLongest = run.to - run.from > (to - run.since) / 2;
    const estimatedAt = cameInLongest ? this.#between(run.from, run.to) : this.#between(from, to);
    connection.connectedAt = cameInLongest ? estimatedAt : Math.min(measuredAt ?? to, estimatedAt);
  }

  /** An estimate of when the request that is being read reached the server. */
  arrival(connection: Exchange | null): number {
    const { earliestAt, returnedAt } = this;
    if (!connection) return this.#between(earliestAt, returnedAt);
    const answeredAt = connection.writtenAt;
    if (answeredAt === 0) {
      const cameWithConnection = this.count - connection.acceptedInPoll <= 1 && earliestAt < returnedAt;
      return cameWithConnection ? connection.connectedAt : this.#between(earliestAt, returnedAt);
    }
    const from = Math.min(Math.max(earliestAt, answeredAt), returnedAt);
    connection.quickReturns = from - answeredAt < QUICK_RETURN_MS ? connection.quickReturns + 1 : 0;
    // A client that sends its next request on each answer arrives at the start of the span.
    return connection.quickReturns >= QUICK_RETURNS_OF_A_WAITING_CLIENT ? from : this.#between(from, returnedAt);
  }

  /** When a wait for I/O that began at `since`, and usually takes `usualMs`, was over. */
  readiness(since: number, usualMs: number): number {
    const from = Math.max(this.earliestAt, since);
    const to = Math.max(this.returnedAt, from);
    if (since + usualMs >= from) return Math.min(since + usualMs, to);
    // It has outlasted its usual time, and is likely to go on for as long again.
    return from + Math.min((to - from) / 2, Number.isNaN(usualMs) ? Number.POSITIVE_INFINITY : from - since);
  }

  /** Brings a usual wait up to date with one that began at `since` and has ended in this poll. */
  learn(usualMs: number, since: number): number {
    const mostMs = this.returnedAt - since;
    if (mostMs < 0) return usualMs;
    const isExact = this.returnedAt - this.earliestAt <= mostMs / 4;
    if (Number.isNaN(usualMs)) return isExact || mostMs < QUICK_RETURN_MS ? mostMs : usualMs;
    if (mostMs < usualMs) return usualMs + (mostMs - usualMs) / 4;
    return isExact ? usualMs + (mostMs - usualMs) / 16 : usualMs;
  }

  #between(from: number, to: number): number {
    this.#draw = (this.#draw + GOLDEN_STEP) % 1;
    return from + (to - from) * this.#draw;
  }
}
