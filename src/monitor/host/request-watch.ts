import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { IncomingMessage } from 'node:http';
import types from 'node:util/types';
import { now } from '../clock.ts';
import type { Stall } from '../messages.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import { guarded } from '../warn.ts';
import type { CallbackTracker } from './callback-tracker.ts';
import { LoadMeter } from './load-meter.ts';
import type { Origins } from './origins.ts';
import { hints, type RouteTemplate } from './request-hints.ts';
import { FollowedRequest, OpenRequests, type Response } from './requests.ts';
import { StackBudget } from './stack-budget.ts';
import { StreamTag } from './tags.ts';

const REQUEST_START = 'http.server.request.start';
const FASTIFY_HANDLER = 'tracing:fastify.request.handler:start';
/** A gRPC path is the name of a service and one of its methods, and holds no user's data. */
const GRPC_METHOD = /^\/[\w.]{1,100}\/\w{1,60}$/;
const CHECKS_PER_REQUEST = 2;
const CHECKS_PER_BEAT = 100;
const MAX_LONG_RUNS = 200;
// Kept from fake timers, which may be installed later.
const nextTick = process.nextTick.bind(process);
const RESOLVED = Promise.resolve();

/**
 * Hears of each request and each labelled piece of work. While callbacks are not followed, it still knows whose
 * code runs in the turn that reads a request, which is cheap and names many stalls and hangs.
 */
export class RequestWatch {
  readonly open = new OpenRequests();
  /** Kept between spells of following, so that an origin's number never changes. */
  readonly origins: Origins;
  /** Kept too, or each short spell would start with a full budget. */
  readonly budget: StackBudget;
  tracker: CallbackTracker | undefined;
  /** Hears of each request before the tracker does, and so may start that. */
  onStart: ((request: FollowedRequest) => void) | undefined;
  count = 0;
  readonly #state: SharedState;
  #dispatched: FollowedRequest | null = null;
  #awaitsDrain = false;
  #longRuns: NonNullable<Stall['requests']> = [];
  /** Ended while the loop was late, and so may have had a part in a stall. */
  #endedLate: string[] = [];

  constructor(state: SharedState, origins: Origins) {
    this.origins = origins;
    this.budget = new StackBudget(new LoadMeter(this));
    this.#state = state;
    subscribe(REQUEST_START, this.#onRequest);
    subscribe(FASTIFY_HANDLER, this.#onFastifyHandler);
    hints().onRoute = (incoming, template) => this.#name(incoming, template);
    hints().onLabel = (name, work) => this.#label(name, work);
  }

  streamOpened(given: object, headers: object): FollowedRequest | undefined {
    const stream = given as Response;
    const {
      ':method': method,
      ':path': path = '',
      'content-type': type,
    } = headers as Record<string, string | undefined>;
    // CONNECT opens a tunnel or a WebSocket, which is no request.
    if (method === 'CONNECT') return undefined;
    const request = this.#start(method ?? '', path, stream, now());
    StreamTag.set(stream, request);
    request.isHttp2 = true;
    if (type?.startsWith('application/grpc') && GRPC_METHOD.test(path)) request.template = path;
    return request;
  }

  streamEnded(request: FollowedRequest): void {
    this.#end(request, now(), true);
  }

  onStall(stall: Stall): void {
    this.#endDispatch(now());
    if (this.#longRuns.length > 0) stall.requests = this.#longRuns;
    if (!this.tracker) stall.inFlight = [...new Set([...this.open.routes(), ...this.#endedLate])];
  }

  onBeat(at: number): void {
    // A `vm` timeout can cut a drain short.
    this.#awaitsDrain = false;
    if (this.#longRuns.length > 0) this.#longRuns = [];
    this.#sweep(CHECKS_PER_BEAT, at);
    if (this.#endedLate.length > 0) this.#endedLate = [];
  }

  endFinished(at: number): void {
    for (const request of this.open.all.filter(({ isOver }) => isOver)) this.#end(request, at, false);
  }

  stop(): void {
    unsubscribe(REQUEST_START, this.#onRequest);
    unsubscribe(FASTIFY_HANDLER, this.#onFastifyHandler);
    hints().onRoute = hints().onLabel = undefined;
    for (const request of this.open.all.toReversed()) this.#end(request, now(), false);
  }

  readonly #onRequest = guarded((message: unknown) => {
    const { request: incoming, response } = message as { request: IncomingMessage; response: Response };
    const at = now();
    const { slots, requests } = this.#state;
    slots[SLOT.entryLoading] = slots[SLOT.startingUp] = 0;
    this.#endDispatch(at);
    const request = this.#start(incoming.method ?? '', incoming.url ?? '', response, at);
    const { tracker } = this;
    if (tracker) {
      tracker.requestStarted(request);
      // Node emits this from `end`, as soon as it has handed the last bytes to the socket.
      if (tracker.account) response.on('prefinish', () => this.#onResponseEnd(request));
    } else {
      this.#dispatched = request;
      slots[SLOT.request] = request.serialIn(requests);
      if (!this.#awaitsDrain) void RESOLVED.then(this.#afterMicrotasks);
      this.#awaitsDrain = true;
    }
  });

  // A tick that a microtask queues runs once no microtask is left.
  readonly #afterMicrotasks = () => nextTick(this.#afterDrain);

  readonly #afterDrain = guarded(() => {
    this.#awaitsDrain = false;
    this.#endDispatch(now());
  });

  #endDispatch(at: number): void {
    const request = this.#dispatched;
    if (!request) return;
    this.#dispatched = null;
    if (!this.tracker) this.#state.slots[SLOT.request] = 0;
    this.#noteRun(request, at);
    if (request.isOver) this.#end(request, at, false);
  }

  readonly #onFastifyHandler = guarded((message: unknown) => {
    const { request, route } = message as { request: { raw: IncomingMessage }; route: { url: string } };
    this.#name(request.raw, route.url);
  });

  readonly #onResponseEnd = guarded((request: FollowedRequest) => this.#end(request, now(), true));

  #start(method: string | null, target: string, response: Response | null, at: number): FollowedRequest {
    // Keeping finished requests even until the next beat would make each young collection copy them.
    this.#sweep(CHECKS_PER_REQUEST, at);
    const request = new FollowedRequest(method, target, response, at);
    if (!this.open.add(request)) request.end(at, this.#state.requests);
    this.count++;
    this.onStart?.(request);
    return request;
  }

  /** Looks at more requests than come, but not at each of thousands that stay open. */
  #sweep(checks: number, at: number): void {
    for (let left = Math.min(checks, this.open.all.length); left > 0; left--) {
      const request = this.open.next();
      if (request?.isOver) this.#end(request, at, false);
    }
  }

  /** `isNow` says that the request ends in the running callback, and has not merely been found to be over. */
  #end(request: FollowedRequest, at: number, isNow: boolean): void {
    if (request.hasEnded) return;
    const state = this.#state;
    const { tracker } = this;
    this.open.remove(request);
    if (!tracker && state.lateMs(at) > state.get(SLOT.thresholdMs) / 2 && this.#endedLate.length < 10)
      this.#endedLate.push(request.route());
    if (tracker) request.keepRoute();
    tracker?.account?.end(request, at, isNow);
    request.end(at, state.requests);
  }

  #noteRun(request: FollowedRequest, to: number): void {
    const from = request.startedAt;
    if (to - from < this.#state.get(SLOT.thresholdMs) / 2 || this.#longRuns.length >= MAX_LONG_RUNS) return;
    const info = request.info(from);
    if (info) this.#longRuns.push({ from, to, request: info });
  }

  #name(incoming: IncomingMessage, template: RouteTemplate): void {
    const isOf = (request: FollowedRequest | null | undefined) => request?.incoming === incoming;
    const { stream } = incoming as { stream?: object };
    const running = this.tracker?.request?.root ?? this.#dispatched;
    const request = isOf(running) ? running : stream ? StreamTag.of(stream) : this.open.all.slice(-64).findLast(isOf);
    if (!request || request.hasEnded) return;
    request.template = template;
    request.lookForTrace();
  }

  #label<T>(name: string, work: () => T): T {
    const { slots, requests } = this.#state;
    const labelled = this.#start(null, name, null, now());
    const { tracker } = this;
    const outerSerial = this.#state.get(SLOT.request);
    const end = guarded(() => this.#end(labelled, now(), true));
    if (tracker) tracker.enterLabel(labelled);
    else slots[SLOT.request] = labelled.serialIn(requests);
    let isPending = false;
    try {
      const result = work();
      isPending = isPlainPromise(result);
      // A promise of our own making is returned, so that a rejection that nobody handles is still reported.
      return isPending ? ((result as Promise<unknown>).finally(end) as T) : result;
    } finally {
      if (!tracker) this.#noteRun(labelled, now());
      if (!isPending) end();
      if (tracker) tracker.leave();
      else slots[SLOT.request] = outerSerial;
    }
  }
}

/** A subclass, or a promise with methods of its own, could not be replaced without the caller noticing. */
const isPlainPromise = (value: unknown) =>
  types.isPromise(value) && value.constructor.name === 'Promise' && Object.keys(value).length === 0;
