import { PHASES, QUEUES } from '../../model/finding.ts';
import { now } from '../clock.ts';
import type { Crowd, Span } from '../messages.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import type { FollowedRequest } from './requests.ts';

export const UNKNOWN = -1;
export const NEXT_TICK = QUEUES.indexOf('nextTick');
export const MICROTASK = QUEUES.indexOf('microtask');
/** Fewer ticks or microtasks than this in one drain are ordinary asynchronous code, not a chain. */
const CHAIN_LENGTH = 8;
const MAX_SPANS = 200;

/** Finds the request with most of the time in one pass, if one has it (Boyer and Moore's vote). */
class Majority {
  request: FollowedRequest | null = null;
  #leadMs = 0;

  add(request: FollowedRequest | null, ms: number): void {
    this.#leadMs += request === this.request ? ms : -ms;
    if (this.#leadMs >= 0) return;
    this.request = request;
    this.#leadMs = -this.#leadMs;
  }

  /** Resets the count. */
  take(totalMs: number): FollowedRequest | null {
    const winner = this.#leadMs > totalMs / 3 ? this.request : null;
    this.request = null;
    this.#leadMs = 0;
    return winner;
  }
}

/**
 * Times every callback, and keeps only what explains a stall. A turn is one callback from the loop with the ticks
 * and microtasks that drain after it.
 */
export class CallbackTimer {
  /** The request whose code is running. */
  request: FollowedRequest | null = null;
  #timedRequest: FollowedRequest | null = null;
  readonly #state: SharedState;
  #spans: Span[] = [];
  #turnStartedAt = now();
  #turnEndedAt = 0;
  #turnMs = 0;
  #longestInTurnMs = 0;
  #tickMs = 0;
  readonly #turnRequests = new Majority();
  #crowdCount = 0;
  /** By phase, shifted by one for UNKNOWN. */
  readonly #crowdMs = new Float64Array(PHASES.length + 1);
  readonly #crowdRequests = new Majority();

  constructor(state: SharedState) {
    this.#state = state;
    state.slots[SLOT.phase] = state.get(SLOT.beforeLoop) ? PHASES.indexOf('main') : UNKNOWN;
  }

  startTurn(phase: number): void {
    this.#stop();
    this.#endTurn();
    this.#state.slots[SLOT.phase] = phase;
  }

  /** From now on the time is this request's. */
  start(request: FollowedRequest | null, queue: number): void {
    const { slots } = this.#state;
    const at = this.#stop();
    if (this.#turnMs === 0) this.#turnStartedAt = at;
    this.request = this.#timedRequest = request;
    slots[SLOT.callbackStartedAt] = at;
    slots[SLOT.queue] = queue;
    slots[SLOT.request] = request ? request.serialIn(this.#state, at) : 0;
  }

  countQueued(queue: number): void {
    const slot = queue === NEXT_TICK ? SLOT.ticks : SLOT.microtasks;
    this.#state.slots[slot] = this.#state.get(slot) + 1;
  }

  #stop(): number {
    const state = this.#state;
    const at = now();
    const from = state.get(SLOT.callbackStartedAt);
    if (from === 0) return at;
    const ms = at - from;
    if (ms >= state.get(SLOT.thresholdMs)) {
      this.#keep(
        { shape: 'callback', from, to: at, ms, queue: QUEUES[state.get(SLOT.queue)] ?? null },
        this.#timedRequest,
      );
    } else {
      this.#turnMs += ms;
      this.#turnEndedAt = at;
      if (ms > this.#longestInTurnMs) this.#longestInTurnMs = ms;
      if (state.get(SLOT.queue) === NEXT_TICK) this.#tickMs += ms;
      this.#turnRequests.add(this.#timedRequest, ms);
    }
    state.slots[SLOT.callbackStartedAt] = 0;
    this.#timedRequest = null;
    return at;
  }

  /** Leaves the running callback untimed, as it is the monitor's own. */
  discard(): void {
    this.#state.slots[SLOT.callbackStartedAt] = 0;
  }

  /** What happened since the last beat. Start-up can end at the same beat as later spans, which are kept. */
  take(until: number): { spans: Span[]; crowd: Crowd } {
    const at = this.#stop();
    this.#endTurn();
    const ms = this.#crowdMs.reduce((total, inPhase) => total + inPhase);
    const phase = PHASES[this.#crowdMs.findIndex((inPhase) => inPhase > ms / 2) - 1] ?? null;
    const request = this.#crowdRequests.take(ms)?.info(at) ?? null;
    const spans = this.#spans;
    const crowd = { count: this.#crowdCount, ms, phase, request };
    this.#spans = spans.filter((span) => span.from >= until);
    return { spans: spans.filter((span) => span.from < until), crowd };
  }

  forget(): void {
    if (this.#spans.length > 0) this.#spans = [];
    this.#crowdCount = 0;
    this.#crowdMs.fill(0);
    this.#crowdRequests.take(0);
  }

  #endTurn(): void {
    const state = this.#state;
    const activeMs = this.#turnMs;
    const request = this.#turnRequests.take(activeMs);
    const queued = state.get(SLOT.ticks) + state.get(SLOT.microtasks);
    const [from, to] = [this.#turnStartedAt, this.#turnEndedAt];
    // Between tiny callbacks, the queue's own work takes as long as they do.
    const longMs =
      this.#spans.length === 0
        ? 0
        : this.#spans.reduce((total, span) => total + (span.from >= from && span.to <= to ? span.ms : 0), 0);
    const ms = activeMs === 0 ? 0 : to - from - longMs;
    if (ms >= state.get(SLOT.thresholdMs)) {
      const isChain = queued >= CHAIN_LENGTH && this.#longestInTurnMs < ms / 2;
      const queue = isChain ? (this.#tickMs > activeMs / 2 ? 'nextTick' : 'microtask') : null;
      this.#keep({ shape: isChain ? 'chain' : 'drain', from, to, ms, steps: queued, queue }, request);
    } else if (ms > 0) {
      const phase = state.get(SLOT.phase) + 1;
      this.#crowdCount++;
      this.#crowdMs[phase] = (this.#crowdMs[phase] as number) + ms;
      this.#crowdRequests.add(request, ms);
    }
    this.#turnMs = this.#longestInTurnMs = this.#tickMs = 0;
    state.slots[SLOT.ticks] = state.slots[SLOT.microtasks] = 0;
  }

  #keep(span: Omit<Span, 'phase' | 'request'>, request: FollowedRequest | null): void {
    if (this.#spans.length >= MAX_SPANS) return;
    const phase = PHASES[this.#state.get(SLOT.phase)] ?? null;
    this.#spans.push({ ...span, phase, request: request?.info(span.from) ?? null });
  }
}
