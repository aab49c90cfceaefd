import { AsyncResource, executionAsyncResource } from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { IncomingMessage } from 'node:http';
import { types } from 'node:util';
import v8 from 'node:v8';
import { PHASES } from '../../model/finding.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import { createTags, enableWithoutPromises, isNativeResource } from './async-hook.ts';
import { CallbackTimer, MICROTASK, NEXT_TICK, UNKNOWN } from './callback-timer.ts';
import { hints } from './request-hints.ts';
import { FollowedRequest, type RequestStart, requestLine } from './requests.ts';

const [TIMERS, POLL, CHECK, CLOSE] = (['timers', 'poll', 'check', 'close'] as const).map((phase) =>
  PHASES.indexOf(phase),
) as [number, number, number, number];
const FASTIFY_HANDLER = 'tracing:fastify.request.handler:start';
const MAX_UNRELEASED = 20_000;

type Kind = { phase: number | null; queue: number; isStream: boolean; carriesRequest: boolean };
type Tag = { kind: Kind; request: FollowedRequest | null };

const kind = (phase: number | null, more: Partial<Kind> = {}): Kind => ({
  phase,
  queue: UNKNOWN,
  isStream: false,
  carriesRequest: true,
  ...more,
});
/** Runs inside some other callback, as an AsyncResource does. */
const NESTED = kind(null);
const UNTAGGED: Tag = { kind: kind(UNKNOWN), request: null };
const KINDS = new Map<string, Kind>([
  ['Timeout', kind(TIMERS)],
  ['Immediate', kind(CHECK)],
  ['TickObject', kind(null, { queue: NEXT_TICK })],
  ['Microtask', kind(null, { queue: MICROTASK })],
]);
const STREAMS = /^(?:TCP|PIPE|TTY)WRAP$/;
/** These outlive the request that opened them, and then serve others: a pooled database socket, for one. */
const SHARED =
  /^(?:TCP|PIPE|TTY|TLS|UDP|SIGNAL)(?:SERVER)?WRAP$|^(?:MESSAGEPORT|WORKER|HTTP2SESSION|HTTPINCOMINGMESSAGE)$/;

function kindOf(type: string, resource: object): Kind {
  const known = KINDS.get(type);
  if (known) return known;
  if (!isNativeResource(type)) return resource instanceof AsyncResource ? NESTED : kind(POLL);
  const native = kind(POLL, { isStream: STREAMS.test(type), carriesRequest: !SHARED.test(type) });
  KINDS.set(type, native);
  return native;
}

/** Follows every callback to its phase, its queue and the request that it serves. */
export class Follower {
  readonly timer: CallbackTimer;
  readonly #state: SharedState;
  readonly #resources = createTags<Tag>();
  readonly #promises = createTags<FollowedRequest>();
  readonly #requests = createTags<FollowedRequest>();
  /** The requests of the callbacks that the running one is inside. */
  readonly #outer: (FollowedRequest | null)[] = [];
  readonly #undo: (() => void)[] = [];
  #unreleased: FollowedRequest[] = [];
  #followsPromises = false;

  constructor(state: SharedState) {
    this.#state = state;
    this.timer = new CallbackTimer(state);
    const hook = enableWithoutPromises({
      init: (_id, type, _trigger, resource) => this.#created(type, resource),
      before: () => this.#before(),
      after: () => isTrackedPromise(executionAsyncResource()) || this.#leave(),
    });
    const stopPromiseHook = v8.promiseHooks.createHook({
      before: (promise) => this.#enter(this.#promises.get(promise) ?? null, MICROTASK),
      after: () => this.#leave(),
    });
    const onFastifyHandler = (message: unknown) => {
      const { request, route } = message as { request: { raw: IncomingMessage }; route: { url: string } };
      hints().onRoute?.(request.raw, route.url);
    };
    subscribe(FASTIFY_HANDLER, onFastifyHandler);
    hints().onRoute = (incoming, template) => {
      const request = this.#requests.get(incoming);
      if (request) request.template = template;
      request?.lookForTrace();
    };
    this.#undo.push(
      () => hook.disable(),
      stopPromiseHook as () => void,
      () => unsubscribe(FASTIFY_HANDLER, onFastifyHandler),
      () => (hints().onRoute = undefined),
    );
  }

  requestStarted({ request: incoming, response }: RequestStart): void {
    const line = requestLine(incoming);
    const request = new FollowedRequest(this.#state.addRequest(line), line, response);
    this.#requests.set(incoming, request);
    if (this.#unreleased.length < MAX_UNRELEASED) this.#unreleased.push(request);
    // The parser's later callbacks bring this request's body.
    const parser = this.#resources.get(executionAsyncResource());
    if (parser) parser.request = request;
    this.timer.start(request, this.#state.get(SLOT.queue));
    if (!this.#followsPromises) this.#followPromises();
  }

  /** Call from a callback of the loop itself. */
  tidy(at: number): void {
    if (this.#unreleased.length > 0)
      this.#unreleased = this.#unreleased.filter((request) => !request.releaseIfOver(at));
    // A callback that was cut short, as by a `vm` timeout, never reports its end.
    if (this.#outer.length > 1) this.#outer.length = 1;
  }

  stop(): void {
    for (const undo of this.#undo) undo();
    this.#state.slots[SLOT.phase] = UNKNOWN;
  }

  #followPromises(): void {
    this.#followsPromises = true;
    const stop = v8.promiseHooks.onInit((promise) => {
      const { request } = this.timer;
      if (!request) return;
      this.#promises.set(promise, request);
      request.lookForTrace();
    });
    this.#undo.push(stop as () => void);
  }

  #created(type: string, resource: object): void {
    if (type === 'PROMISE') return;
    const kind = kindOf(type, resource);
    const request = kind.carriesRequest ? this.timer.request : null;
    this.#resources.set(resource, { kind, request });
    request?.lookForTrace();
  }

  #before(): void {
    const resource = executionAsyncResource();
    if (isTrackedPromise(resource)) return;
    const { kind, request } = this.#resources.get(resource) ?? UNTAGGED;
    if (kind.phase !== null && this.#outer.length === 0) {
      // A closed stream has one callback left.
      const isClosing = kind.isStream && ((resource as { fd?: number }).fd ?? -1) < 0 && process.platform !== 'win32';
      this.timer.startTurn(isClosing ? CLOSE : kind.phase);
    }
    this.#enter(request, kind.queue);
  }

  #enter(request: FollowedRequest | null, queue: number): void {
    const { timer } = this;
    const isNested = this.#outer.length > 0;
    this.#outer.push(timer.request);
    if (isNested) {
      if (request && request !== timer.request) timer.start(request, this.#state.get(SLOT.queue));
      return;
    }
    if (queue !== UNKNOWN) timer.countQueued(queue);
    timer.start(request, queue);
  }

  #leave(): void {
    const outer = this.#outer.pop() ?? null;
    if (this.#outer.length === 0) this.timer.stop();
    else if (outer !== this.timer.request) this.timer.start(outer, this.#state.get(SLOT.queue));
  }
}

/** When the application's own hooks track promises, ours hear of each one twice. */
function isTrackedPromise(resource: object): boolean {
  return 'then' in resource && types.isPromise(resource);
}
