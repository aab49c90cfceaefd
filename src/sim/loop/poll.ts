import { real } from '../node/real.ts';
import type { Driver } from './driver.ts';
import type { IoOperation } from './io.ts';
import type { KernelEvent } from './kernel.ts';
import type { Loop } from './loop.ts';
import type { Operation, Steps } from './operation.ts';
import type { PoolOperation } from './pool.ts';
import { type Alternative, answer, NO_OR_YES, WAIT } from './scheduler.ts';
import type { Timer } from './timers.ts';

/**
 * An idle connection may still be pushed a message, so a shorter timer could be the timeout of a wait for one. Time
 * jumps only in a sleep longer than this, once the connections have been silent for a while.
 */
const LONG_SLEEP_MS = 60_000;
const SILENCE_MS = 1000;

const MESSAGES = answer('messages on ports', 4);

const inOrderOfPlace = (events: KernelEvent[]) =>
  events.length < 2
    ? events
    : events
        .map((event) => ({ event, place: event.request.place?.() ?? 0 }))
        .sort((a, b) => a.place - b.place)
        .map(({ event }) => event);

const byArrival = (a: IoOperation, b: IoOperation) => a.earliest - b.earliest || a.id - b.id;

/**
 * The poll phase. Real poll learns its whole batch at once. Here the batch is chosen one member at a time, from what
 * had begun when poll woke, which gives the same orders with fewer schedules.
 */
export class Poll {
  /** Operations after this one began too late for the batch in progress. */
  horizon = 0;
  /** Kernel events that may still be in the batch. */
  events: KernelEvent[] = [];
  /** The pool and the message ports share a descriptor, so they are delivered together. */
  sharedDescriptor: 'unread' | 'reading' | 'read' = 'unread';
  /** Poll is blocked, and the choice at hand is what wakes it. */
  isWaking = false;
  idleMs = 0;
  #silentMs = 0;
  readonly #loop: Loop;

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  get isQuiet(): boolean {
    const { pool, kernel, wakeups } = this.#loop;
    return pool.running.length === 0 && kernel.streams.size === 0 && wakeups.sent.size === 0;
  }

  /** V8's own threads wake poll now and then. Only an unreferenced immediate, which then runs early, can tell. */
  isWokenForNothing(): boolean {
    const { scheduler, immediates } = this.#loop;
    if (!scheduler || !immediates.queue.some(({ active }) => active)) return false;
    const question = "does one of V8's background tasks wake poll?";
    return scheduler.choose({ kind: 'io', alternatives: NO_OR_YES, question }) === 1;
  }

  /** With no I/O of the simulation's own to come, real I/O or the next timer ends the wait. */
  *waitForOutside(): Steps {
    const { clock, handles, timers } = this.#loop;
    const from = clock.now;
    const untilTimer = timers.first ? Math.max(1, clock.timeOf(timers.first) - from) : Infinity;
    const isPaced = handles.outside === 'paced';
    if (isPaced)
      this.#loop.coverage.outside ??= [...handles.referenced].find(
        ({ outside, isInDoubt }) => outside && !isInDoubt,
      )?.description;
    const mayJump = isPaced && handles.areIdle && this.#isInLongSleep();
    if (mayJump && this.#silentMs >= SILENCE_MS) return this.sleepUntilTimer();
    const realFrom = real.performanceNow();
    yield handles.sleep(isPaced ? Math.min(untilTimer, mayJump ? SILENCE_MS - this.#silentMs : Infinity) : Infinity);
    const sleptMs = real.performanceNow() - realFrom;
    this.#silentMs = mayJump && this.isQuiet ? this.#silentMs + sleptMs : 0;
    if (isPaced) clock.spend(Math.min(untilTimer, sleptMs));
    this.#slept(from, undefined);
  }

  /** It stays so to its end, though by then little of it is left. */
  #isInLongSleep(): boolean {
    const { clock, timers } = this.#loop;
    const isLong = (timer: Timer) => timer.referenced && timer.ms > LONG_SLEEP_MS && clock.timeOf(timer) > clock.now;
    return [...timers.pending()].some(isLong);
  }

  sleepUntilTimer(): void {
    const { clock, timers } = this.#loop;
    const from = clock.now;
    timers.sleepUntilFirst();
    this.#slept(from, undefined);
  }

  #slept(fromMs: number, endedBy: Operation | undefined): void {
    const { clock, probes, observer } = this.#loop;
    this.idleMs += clock.now - fromMs;
    if (probes.size > 0) for (const probe of probes) probe(fromMs);
    observer?.waited?.(fromMs, endedBy);
  }

  *dispatch(mayBlock: boolean, driver: Driver): Steps {
    const { pool, kernel, wakeups } = this.#loop;
    const hasMessages = wakeups.sent.size > 0;
    this.horizon = this.#loop.operationCount;
    this.events = inOrderOfPlace(kernel.heads());
    this.sharedDescriptor = 'unread';
    let next = mayBlock && !hasMessages ? this.#wake() : this.#chooseNext(hasMessages);
    for (; next !== WAIT; next = this.#chooseNext(hasMessages)) {
      const operation = next as PoolOperation | KernelEvent;
      const readsShared = operation.kind === 'pool' || next === MESSAGES;
      if (readsShared && this.sharedDescriptor === 'unread') wakeups.beginRound();
      if (operation.kind === 'pool') {
        this.sharedDescriptor = 'reading';
        pool.finish(operation);
        if (operation.working) yield operation.working;
        yield operation;
        continue;
      }
      if (next === MESSAGES || this.sharedDescriptor === 'reading') {
        this.sharedDescriptor = 'read';
        if (wakeups.sent.size > 0) yield* driver.drainIfTaskRuns();
        yield* wakeups.fire();
      }
      if (next !== MESSAGES && kernel.isHead(operation)) {
        kernel.take(operation);
        yield operation;
      }
    }
    if (this.sharedDescriptor === 'reading') yield* wakeups.fire();
    this.events = [];
  }

  /** Blocks until some I/O arrives or the next timer is due. */
  #wake(): Alternative {
    const { clock, timers } = this.#loop;
    const timer = timers.first;
    const coming = this.#candidates();
    const timerAt = timer ? Math.max(clock.timeOf(timer), clock.now) : Infinity;
    const latest = coming.reduce((time, operation) => Math.min(time, operation.latest), Infinity);
    const alternatives: Alternative[] = this.#possiblyFirst(coming, timerAt + clock.stallMs);
    if (timer && !coming.some((operation) => operation.isCertain)) {
      if (timerAt < coming[0]!.earliest) alternatives.unshift(WAIT);
      else if (clock.leastWaitFor(timer) <= Math.max(0, latest - clock.now)) alternatives.push(WAIT);
    }
    this.isWaking = true;
    const chosen = this.#choose(alternatives);
    this.isWaking = false;
    if (chosen === WAIT) {
      this.sleepUntilTimer();
    } else if (!coming.some((operation) => operation.isCertain)) {
      const from = clock.now;
      clock.sleepBetween((chosen as IoOperation).earliest, latest, timer);
      this.#slept(from, chosen as PoolOperation | KernelEvent);
    }
    return chosen;
  }

  #chooseNext(hasMessages: boolean): Alternative {
    const { clock, scheduler } = this.#loop;
    let coming = this.#candidates();
    const certain = coming.filter((operation) => operation.isCertain);
    const mustReadPool = certain.some(({ kind }) => kind === 'pool');
    // Going on from the pool to anything else would leave the pool's other jobs for the next poll.
    if (mustReadPool && this.sharedDescriptor === 'reading') coming = coming.filter(({ kind }) => kind === 'pool');
    // A stall just before this poll would have let work that is nearly done finish.
    const possible = this.#possiblyFirst(coming, clock.now + (scheduler ? clock.stallMs : 0));
    const ready = possible.filter(({ earliest }) => earliest <= clock.now);
    const alternatives: Alternative[] = [...ready];
    const messagesWait = hasMessages && this.sharedDescriptor !== 'read';
    if (messagesWait && !mustReadPool) alternatives.push(MESSAGES);
    const mayCut = !messagesWait && certain.length === 0;
    const cutMatters = ready.length < coming.length || this.#cutMatters();
    if (mayCut && cutMatters) alternatives.push(WAIT);
    const chosen = this.#choose([...alternatives, ...possible.slice(ready.length)]);
    if (chosen.id > 0) clock.spend(Math.max(0, (chosen as IoOperation).earliest - clock.now));
    return chosen;
  }

  /** With nothing else to do before the next poll, ending this batch early changes no order. */
  #cutMatters(): boolean {
    const loop = this.#loop;
    if (loop.operationCount > this.horizon || !loop.mayBlock || loop.immediates.queue.length > 0) return true;
    if (loop.wakeups.sent.size > 0 || loop.kernel.streams.size > 0) return true;
    if (loop.pool.running.some(({ unfinishedIn }) => unfinishedIn === loop.iteration)) return true;
    return loop.timers.first !== undefined;
  }

  #candidates(): IoOperation[] {
    const { pool, kernel, iteration } = this.#loop;
    this.events = this.events.filter((event) => kernel.isHead(event));
    const firstPlaced = this.events.find(({ request }) => request.place);
    const candidates: IoOperation[] = this.events.filter((event) => !event.request.place || event === firstPlaced);
    if (this.sharedDescriptor !== 'read') {
      for (const job of pool.running)
        if (job.id <= this.horizon && job.unfinishedIn !== iteration) candidates.push(job);
    }
    return candidates.sort(byArrival);
  }

  /** Those that can have arrived by `time`, and before any of the others must have. */
  #possiblyFirst(coming: IoOperation[], time: number): IoOperation[] {
    const { stallMs } = this.#loop.clock;
    const limit = coming.reduce((least, operation) => Math.min(least, operation.latest + stallMs), Infinity);
    return coming.filter(
      ({ earliest, kind }) =>
        earliest <= time && (earliest <= limit || (kind !== 'pool' && earliest <= this.#loop.clock.now)),
    );
  }

  #choose(alternatives: Alternative[]): Alternative {
    const { scheduler } = this.#loop;
    const index = scheduler && alternatives.length > 1 ? scheduler.choose({ kind: 'io', alternatives }) : 0;
    return alternatives[index] ?? WAIT;
  }
}
