import { PHASES, QUEUES } from '../../model/finding.ts';
import { now } from '../clock.ts';
import type { ShortCallbacks, Span } from '../messages.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import { isSameLine, type StartingLine } from './origins.ts';
import type { FollowedRequest } from './requests.ts';
import { NEXT_TICK, UNKNOWN } from './resource-kinds.ts';

/** Fewer ticks or microtasks than this in one drain are ordinary asynchronous code, not a chain. */
const CHAIN_LENGTH = 8;
const MAX_SPANS = 200;
const MAX_ORIGINS = 32;

/** Finds the request with most of the time in one pass, if one has it (Boyer and Moore's vote). */
class RequestVote {
  #request: FollowedRequest | null = null;
  #leadMs = 0;

  add(request: FollowedRequest | null, ms: number): void {
    this.#leadMs += request === this.#request ? ms : -ms;
    if (this.#leadMs >= 0) return;
    this.#request = request;
    this.#leadMs = -this.#leadMs;
  }

  /** Resets the count. */
  take(totalMs: number): FollowedRequest | null {
    const winner = this.#leadMs > totalMs / 3 ? this.#request : null;
    this.#request = null;
    this.#leadMs = 0;
    return winner;
  }
}

/** Time by the application's line. One line has several origins when it calls several things. */
class OriginTally {
  readonly #origins: StartingLine[] = [];
  readonly #ms = new Float64Array(MAX_ORIGINS);

  add(origin: StartingLine, ms: number): void {
    let index = this.#origins.indexOf(origin);
    if (index < 0) {
      if (this.#origins.length === MAX_ORIGINS) return;
      index = this.#origins.push(origin) - 1;
      this.#ms[index] = 0;
    }
    this.#ms[index] = (this.#ms[index] as number) + ms;
  }

  addTo(other: OriginTally): void {
    for (let index = 0; index < this.#origins.length; index++)
      other.add(this.#origins[index] as StartingLine, this.#ms[index] as number);
  }

  /** The origin whose line has most of `totalMs`, if one has. */
  leader(totalMs: number): StartingLine | null {
    const timed = this.#origins.map((origin, index) => ({ origin, ms: this.#ms[index] as number }));
    const msOfLine = (line: StartingLine) =>
      timed.reduce((sum, { origin, ms }) => sum + (isSameLine(origin, line) ? ms : 0), 0);
    return timed.sort((a, b) => b.ms - a.ms).find(({ origin }) => msOfLine(origin) > totalMs / 2)?.origin ?? null;
  }

  clear(): void {
    if (this.#origins.length > 0) this.#origins.length = 0;
  }
}

/**
 * Times every callback, and keeps only what explains a stall. A turn is one callback from the loop with the ticks
 * and microtasks that drain after it.
 */
export class CallbackTimer {
  readonly #state: SharedState;
  readonly #onSlow: (request: FollowedRequest) => void;
  #spans: Span[] = [];
  #turnStartedAt = now();
  #turnEndedAt = 0;
  #turnMs = 0;
  #longestInTurnMs = 0;
  #tickMs = 0;
  readonly #turnRequests = new RequestVote();
  readonly #turnOrigins = new OriginTally();
  #shortCount = 0;
  /** By phase, shifted by one for UNKNOWN. */
  readonly #shortMs = new Float64Array(PHASES.length + 1);
  readonly #shortRequests = new RequestVote();
  readonly #shortOrigins = new OriginTally();

  /** `onSlow` hears of each request that has a part in a stall. */
  constructor(state: SharedState, onSlow: (request: FollowedRequest) => void) {
    this.#state = state;
    this.#onSlow = onSlow;
    state.slots[SLOT.phase] = state.get(SLOT.beforeLoop) ? PHASES.indexOf('main') : UNKNOWN;
  }

  startTurn(phase: number): void {
    this.#endTurn();
    this.#state.slots[SLOT.phase] = phase;
  }

  countQueued(queue: number): void {
    const slot = queue === NEXT_TICK ? SLOT.ticks : SLOT.microtasks;
    this.#state.slots[slot] = this.#state.get(slot) + 1;
  }

  /** A callback, or the part of one that served `request`, has ended. */
  add(from: number, to: number, queue: number, request: FollowedRequest | null, origin: StartingLine | null): void {
    const ms = to - from;
    if (ms >= this.#state.get(SLOT.thresholdMs))
      return this.#keep({ shape: 'callback', from, to, ms, queue: QUEUES[queue] ?? null }, request, origin);
    if (this.#turnMs === 0) this.#turnStartedAt = from;
    this.#turnMs += ms;
    this.#turnEndedAt = to;
    if (ms > this.#longestInTurnMs) this.#longestInTurnMs = ms;
    if (queue === NEXT_TICK) this.#tickMs += ms;
    this.#turnRequests.add(request, ms);
    if (origin) this.#turnOrigins.add(origin, ms);
  }

  /** The socket's callback that began this turn, at `from`, turns out to have read this request's answer. */
  claim(from: number, request: FollowedRequest | null, origin: StartingLine | null): void {
    const span = this.#spans.at(-1);
    if (span && span.from >= from) Object.assign(span, this.#owners(span.from, request, origin));
    this.#turnRequests.take(0);
    this.#turnRequests.add(request, this.#turnMs);
    if (!origin) return;
    this.#turnOrigins.clear();
    this.#turnOrigins.add(origin, this.#turnMs);
  }

  /** What happened since the last beat. Start-up can end at the same beat as later spans, which are kept. */
  take(until: number): { spans: Span[]; shortCallbacks: ShortCallbacks } {
    this.#endTurn();
    const ms = this.#shortMs.reduce((total, inPhase) => total + inPhase);
    const phase = PHASES[this.#shortMs.findIndex((inPhase) => inPhase > ms / 2) - 1] ?? null;
    const owners = this.#owners(now(), this.#shortRequests.take(ms), this.#shortOrigins.leader(ms));
    const spans = this.#spans;
    this.#spans = spans.filter((span) => span.from >= until);
    return {
      spans: spans.filter((span) => span.from < until),
      shortCallbacks: { count: this.#shortCount, ms, phase, ...owners },
    };
  }

  forget(): void {
    if (this.#spans.length > 0) this.#spans = [];
    this.#shortCount = 0;
    this.#shortMs.fill(0);
    this.#shortRequests.take(0);
    this.#shortOrigins.clear();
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
      this.#keep(
        { shape: isChain ? 'chain' : 'drain', from, to, ms, steps: queued, queue },
        request,
        this.#turnOrigins.leader(activeMs),
      );
    } else if (ms > 0) {
      const phase = state.get(SLOT.phase) + 1;
      this.#shortCount++;
      this.#shortMs[phase] = (this.#shortMs[phase] as number) + ms;
      this.#shortRequests.add(request, ms);
      this.#turnOrigins.addTo(this.#shortOrigins);
    }
    this.#turnOrigins.clear();
    this.#turnMs = this.#longestInTurnMs = this.#tickMs = 0;
    state.slots[SLOT.ticks] = state.slots[SLOT.microtasks] = 0;
  }

  #keep(span: Omit<Span, 'phase' | 'request'>, request: FollowedRequest | null, origin: StartingLine | null): void {
    if (this.#spans.length >= MAX_SPANS) return;
    const phase = PHASES[this.#state.get(SLOT.phase)] ?? null;
    this.#spans.push({ ...span, phase, ...this.#owners(span.from, request, origin) });
  }

  #owners(at: number, request: FollowedRequest | null, origin: StartingLine | null): Pick<Span, 'request' | 'askedAt'> {
    if (request) this.#onSlow(request);
    return { request: request?.info(at) ?? null, ...(origin && { askedAt: origin.stack }) };
  }
}
