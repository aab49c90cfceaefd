import asyncHooks from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { IncomingMessage } from 'node:http';
// Not through `node:util`, whose lazy exports open the host's stderr when a bundle lists them.
import types from 'node:util/types';
import v8 from 'node:v8';
import { PHASES } from '../../model/finding.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import { enableWithoutPromises, isNativeResource } from './async-hook.ts';
import { CallbackTimer, MICROTASK, NEXT_TICK, UNKNOWN } from './callback-timer.ts';
import type { PoolJobs } from './pool-jobs.ts';
import { hints } from './request-hints.ts';
import { FollowedRequest, type RequestStart, requestLine } from './requests.ts';
import { type Kind, PromiseTag, ResourceTag, type Tag } from './tags.ts';

const { AsyncResource, executionAsyncResource } = asyncHooks;
const [TIMERS, POLL, CHECK, CLOSE] = (['timers', 'poll', 'check', 'close'] as const).map((phase) =>
  PHASES.indexOf(phase),
) as [number, number, number, number];
const FASTIFY_HANDLER = 'tracing:fastify.request.handler:start';
/** Ticks are the commonest resource, and nobody else sees them, so they take a plain property. */
const TICK_REQUEST = Symbol('request');
type Tick = { [TICK_REQUEST]?: FollowedRequest | null };
const MAX_UNRELEASED = 20_000;

const kind = (phase: number | null, more: Partial<Kind> = {}): Kind => ({
  phase,
  phaseNow: null,
  queue: UNKNOWN,
  carriesRequest: true,
  ...more,
});
/** Runs inside some other callback, as an AsyncResource does. */
const NESTED = kind(null);
const UNTAGGED: Tag = { kind: kind(UNKNOWN), request: null };
const KINDS = new Map<string, Kind>([
  ['Timeout', kind(TIMERS)],
  ['Immediate', kind(CHECK)],
  ['Microtask', kind(null, { queue: MICROTASK })],
]);
const STREAMS = /^(?:TCP|PIPE|TTY)WRAP$/;
/** These outlive the request that opened them, and then serve others: a pooled database socket, for one. */
const SHARED =
  /^(?:TCP|PIPE|TTY|TLS|UDP|SIGNAL)(?:SERVER)?WRAP$|^(?:MESSAGEPORT|WORKER|HTTP2SESSION|HTTPINCOMINGMESSAGE)$/;

/** A closed stream has one callback left. */
const streamPhase = (stream: object) =>
  ((stream as { fd?: number }).fd ?? -1) < 0 && process.platform !== 'win32' ? CLOSE : POLL;
/** A closed port looks like an unreferenced one, so only the samples can tell. */
const portPhase = (port: object) => ((port as { hasRef?(): boolean }).hasRef?.() ? POLL : UNKNOWN);

function kindOf(type: string, resource: object): Kind {
  const known = KINDS.get(type);
  if (known) return known;
  if (!isNativeResource(type)) return resource instanceof AsyncResource ? NESTED : kind(POLL);
  const phaseNow = STREAMS.test(type) ? streamPhase : type === 'MESSAGEPORT' ? portPhase : null;
  const native = kind(POLL, { phaseNow, carriesRequest: !SHARED.test(type) });
  KINDS.set(type, native);
  return native;
}

/** Follows every callback to its phase, its queue and the request that it serves. */
export class Follower {
  readonly timer: CallbackTimer;
  readonly #state: SharedState;
  readonly #poolJobs: PoolJobs;
  /** The requests of the callbacks that the running one is inside. */
  readonly #outer: (FollowedRequest | null)[] = [];
  /** When the application's own hooks track promises, ours hear of each one twice. This is the one to ignore. */
  #trackedPromiseId = 0;
  readonly #undo: (() => void)[] = [];
  #unreleased: FollowedRequest[] = [];
  #followsPromises = false;

  constructor(state: SharedState, poolJobs: PoolJobs) {
    this.#state = state;
    this.#poolJobs = poolJobs;
    this.timer = new CallbackTimer(state);
    const hook = enableWithoutPromises({
      init: (id, type, _trigger, resource) => this.#created(id, type, resource),
      before: (id) => this.#before(id),
      after: (id) => id === this.#trackedPromiseId || this.#leave(),
    });
    const stopPromiseHook = v8.promiseHooks.createHook({
      before: (promise) => this.#enter(PromiseTag.of(promise), MICROTASK),
      after: () => this.#leave(),
    });
    const onFastifyHandler = (message: unknown) => {
      const { request, route } = message as { request: { raw: IncomingMessage }; route: { url: string } };
      hints().onRoute?.(request.raw, route.url);
    };
    subscribe(FASTIFY_HANDLER, onFastifyHandler);
    const onLoopEnd = () => this.timer.startTurn(UNKNOWN);
    process.on('beforeExit', onLoopEnd);
    hints().onRoute = (incoming, template) => {
      const request = ResourceTag.of(incoming)?.request;
      if (request) request.template = template;
      request?.lookForTrace();
    };
    this.#undo.push(
      () => hook.disable(),
      () => process.off('beforeExit', onLoopEnd),
      stopPromiseHook as () => void,
      () => unsubscribe(FASTIFY_HANDLER, onFastifyHandler),
      () => (hints().onRoute = undefined),
    );
  }

  requestStarted({ request: incoming, response }: RequestStart): void {
    const request = new FollowedRequest(requestLine(incoming), response);
    ResourceTag.set(incoming, { kind: NESTED, request });
    // Keeping finished requests even until the next beat would make each young collection copy them.
    if (this.#unreleased.at(-1)?.releaseIfOver(this.#state.get(SLOT.lastBeatAt))) this.#unreleased.pop();
    if (this.#unreleased.length < MAX_UNRELEASED) this.#unreleased.push(request);
    // The parser's later callbacks bring this request's body.
    const parser = ResourceTag.of(executionAsyncResource());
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
      new PromiseTag(promise, request);
      request.lookForTrace();
    });
    this.#undo.push(stop as () => void);
  }

  #created(id: number, type: string, resource: object): void {
    const { request } = this.timer;
    if (type === 'TickObject') {
      (resource as Tick)[TICK_REQUEST] = request;
    } else if (type !== 'PROMISE') {
      const kind = kindOf(type, resource);
      ResourceTag.set(resource, { kind, request: kind.carriesRequest ? request : null });
      if (kind.phase === POLL) this.#poolJobs.created(id, type, resource);
    }
    request?.lookForTrace();
  }

  #before(id: number): void {
    const resource = executionAsyncResource();
    const tickRequest = (resource as Tick)[TICK_REQUEST];
    if (tickRequest !== undefined) return this.#enter(tickRequest, NEXT_TICK);
    const tag = ResourceTag.of(resource);
    if (!tag && types.isPromise(resource)) return void (this.#trackedPromiseId = id);
    const { kind, request } = tag ?? UNTAGGED;
    if (kind.phase === POLL) this.#poolJobs.completed(id);
    if (kind.phase !== null && this.#outer.length === 0) this.timer.startTurn(kind.phaseNow?.(resource) ?? kind.phase);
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
    // The callback's time runs on until the next one starts, which saves a reading of the clock.
    if (this.#outer.length === 0) this.timer.request = null;
    else if (outer !== this.timer.request) this.timer.start(outer, this.#state.get(SLOT.queue));
  }
}
