import asyncHooks from 'node:async_hooks';
// Not through `node:util`, whose lazy exports open the host's stderr when a bundle lists them.
import types from 'node:util/types';
import v8 from 'node:v8';
import type { Accountant } from '../account/accountant.ts';
import { now } from '../clock.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import { warnOfFault } from '../warn.ts';
import { enableWithoutPromises } from './async-hook.ts';
import { CallbackTimer } from './callback-timer.ts';
import type { StartingLine, Origins } from './origins.ts';
import type { PoolJobs } from './pool-jobs.ts';
import { listenToProcess } from './process-listener.ts';
import type { FollowedRequest } from './requests.ts';
import {
  CHILD_PIPE,
  CLIENT_WRITE,
  kindOf,
  kindOfOlder,
  MICROTASK,
  NEXT_TICK,
  POLL,
  SERVER_STREAM,
  TIMERS,
  UNKNOWN,
} from './resource-kinds.ts';
import { Scopes } from './scopes.ts';
import { SocketOwners } from './socket-owners.ts';
import type { StackBudget } from './stack-budget.ts';
import { NO_SCOPE, PromiseTag, ResourceTag, AsyncOwner, Tag } from './tags.ts';

const { executionAsyncResource } = asyncHooks;
/** Ticks are the commonest resource, and nobody else sees them, so they take a plain property. */
const TICK_SCOPE = Symbol('scope');
type Tick = { [TICK_SCOPE]?: AsyncOwner; args?: unknown[] };

type Requests = {
  readonly origins: Origins;
  readonly budget: StackBudget;
  /** Makes a request of each stream that an HTTP/2 server is about to emit, and hears when its answer has been written. */
  streamOpened(stream: object, headers: object): FollowedRequest | undefined;
  streamEnded(request: FollowedRequest): void;
};

/** Follows every callback to its phase, its queue, the request that it serves and the line that asked for it. */
export class CallbackTracker {
  readonly timer: CallbackTimer;
  /** Further readers of what the hooks hear. */
  account: Accountant | undefined;
  poolJobs: PoolJobs | undefined;
  readonly #state: SharedState;
  readonly #requests: Requests;
  readonly #budget: StackBudget;
  readonly #scopes: Scopes;
  readonly #sockets: SocketOwners;
  /** The scopes of the callbacks that the running one is inside. */
  readonly #outer: AsyncOwner[] = [];
  readonly #undo: (() => void)[];
  /** When the running callback began to serve its request; 0 between callbacks. */
  #from = 0;
  #queue = UNKNOWN;
  #turnStartedAt = 0;
  /** The last writer of the socket that began this turn, if that may not be its owner, until a promise runs. */
  #doubtedWriter: AsyncOwner | null = null;
  /** When the application's own hooks track promises, ours hear of each one twice. This is the one to ignore. */
  #trackedPromiseId = 0;
  /** An HTTP/2 session began the turn, and may queue a tick that announces a stream. Node 20 has no channel for that. */
  #awaitsStream = false;
  #isSpawning = false;

  constructor(state: SharedState, requests: Requests) {
    this.#state = state;
    this.#requests = requests;
    this.#budget = requests.budget;
    state.slots[SLOT.followedSince] = now();
    this.#budget.refill(now());
    this.#scopes = new Scopes(requests.origins, this.#budget);
    this.#sockets = new SocketOwners(this.#scopes);
    this.timer = new CallbackTimer(state, (request) => this.#budget.want(request.kind, now()));
    // A throw in a hook would end the process.
    const init = (id: number, type: string, _trigger: number, resource: object) => {
      try {
        if (type !== 'PROMISE') this.#created(id, type, resource, init);
      } catch (error) {
        report(error);
      }
    };
    const initPromise = (promise: object, parent: object | undefined) => {
      try {
        const scope = this.#scopes.forNew(initPromise, parent ?? null);
        if (scope === NO_SCOPE) return;
        new PromiseTag(promise, scope);
        scope.request?.lookForTrace();
      } catch (error) {
        report(error);
      }
    };
    const before = (id: number) => {
      try {
        this.#before(id);
      } catch (error) {
        report(error);
      }
    };
    const beforePromise = (promise: object) => {
      try {
        this.#beforePromise(PromiseTag.of(promise));
      } catch (error) {
        report(error);
      }
    };
    const leave = () => {
      try {
        this.leave();
      } catch (error) {
        report(error);
      }
    };
    const hook = enableWithoutPromises({ init, before, after: (id) => id === this.#trackedPromiseId || leave() });
    const stopPromiseHook = v8.promiseHooks.createHook({ init: initPromise, before: beforePromise, after: leave });
    this.#undo = [
      () => hook.disable(),
      listenToProcess('beforeExit', () => this.timer.startTurn(UNKNOWN)),
      stopPromiseHook as () => void,
      () => this.#sockets.stop(),
    ];
  }

  /** The request whose code is running. */
  get request(): FollowedRequest | null {
    return this.#scopes.running.request;
  }

  /** The application's line on whose behalf the running callback runs. */
  get origin(): StartingLine | null {
    return this.#scopes.running.origin;
  }

  /** For a tracker that was started inside a callback from the loop, whose end the hooks will report. */
  joinRunningCallback(): void {
    this.#before(0);
  }

  /** Call from the callback of the HTTP parser, which from here on serves this request. */
  requestStarted(request: FollowedRequest): void {
    const parser = ResourceTag.of(executionAsyncResource());
    const connection = parser?.kind.serves === 'request' ? parser : undefined;
    const scope = this.#begin(request, connection);
    // The parser's later callbacks bring this request's body.
    if (connection) connection.scope = scope;
    if (this.request || this.#from === 0) return this.#switchTo(scope, request.startedAt);
    this.#scopes.switchTo(scope);
    this.#state.slots[SLOT.request] = request.serialIn(this.#state.requests);
  }

  /** Call `leave` when the labelled function has returned. */
  enterLabel(labelled: FollowedRequest): void {
    const { running } = this.#scopes;
    const root = running.request?.root;
    let scope: AsyncOwner;
    if (root?.response && !root.isOver) {
      labelled.root = root;
      labelled.isTraced = root.isTraced;
      this.account?.startInside(labelled);
      scope = new AsyncOwner(labelled, null, false, root.step, 0);
    } else {
      scope = this.#begin(labelled, undefined);
    }
    this.#outer.push(running);
    this.#switchTo(scope, labelled.startedAt);
  }

  leave(): void {
    const outer = this.#outer.pop();
    if (!outer) return;
    const { request } = this;
    if (this.#outer.length > 0) {
      if (outer.request === request) this.#scopes.switchTo(outer);
      else this.#switchTo(outer, now());
      return;
    }
    this.#sockets.callbackEnded();
    if (request?.root.isHttp2 && request.root.response?.writableEnded) this.#requests.streamEnded(request.root);
    this.#endStretch(now());
    this.#scopes.switchTo(NO_SCOPE);
  }

  /** Leaves the running callback untimed so far, as the monitor has been using it. */
  discard(): void {
    if (this.#from > 0) this.#state.slots[SLOT.callbackStartedAt] = this.#from = now();
  }

  /** Counts the running callback's time so far, as when the process exits from inside it. */
  cut(): void {
    if (this.#from > 0) this.#switchTo(this.#scopes.running, now());
  }

  /** Call from a callback of the loop itself. */
  tidy(at: number): void {
    this.timer.forget();
    this.#budget.refill(at);
    this.#scopes.tidy();
    // A callback that was cut short, as by a `vm` timeout, never reports its end.
    if (this.#outer.length > 1) this.#outer.length = 1;
  }

  stop(): void {
    for (const undo of this.#undo) undo();
    const { slots } = this.#state;
    slots[SLOT.phase] = UNKNOWN;
    slots[SLOT.request] = slots[SLOT.callbackStartedAt] = slots[SLOT.origin] = slots[SLOT.followedSince] = 0;
  }

  #begin(request: FollowedRequest, connection: Tag | undefined): AsyncOwner {
    request.isTraced = this.#budget.tracesRequest(request.kind, request.startedAt);
    this.account?.start(request, connection);
    return new AsyncOwner(request, null, false, request.step, 0);
  }

  #created(id: number, type: string, resource: object, hook: (...args: never[]) => void): void {
    if (type === 'TickObject') {
      const stream = this.#awaitsStream ? this.#streamIn(resource as Tick) : undefined;
      (resource as Tick)[TICK_SCOPE] = stream ?? this.#scopes.forNew(hook);
      return this.request?.lookForTrace();
    }
    let kind = kindOf(type, resource);
    this.#isSpawning = type === 'PROCESSWRAP' || (this.#isSpawning && type === 'PIPEWRAP');
    if (this.#isSpawning && type === 'PIPEWRAP') kind = CHILD_PIPE;
    if (type === 'WRITEWRAP' && this.#sockets.lastWriteWasToClient) kind = CLIENT_WRITE;
    const hasOwner = kind.serves === 'maker' || kind.serves === 'writer';
    const tag = ResourceTag.set(resource, new Tag(kind, hasOwner ? this.#scopes.forNew(hook) : NO_SCOPE));
    if (kind.phase === POLL) this.poolJobs?.created(id, type, resource);
    if (kind.serves === 'writer' || kind.serves === 'request') this.#sockets.created(resource, tag);
    if (kind.serves === 'request') this.account?.accepted(tag);
    this.request?.lookForTrace();
  }

  #streamIn({ args = [] }: Tick): AsyncOwner | undefined {
    const [session, stream, headers] = args.filter((each) => each !== 'stream') as Record<string | symbol, unknown>[];
    if (session?.constructor?.name !== 'ServerHttp2Session' || !stream || !headers?.[':method']) return undefined;
    const request = this.#requests.streamOpened(stream, headers);
    if (!request) return undefined;
    const scope = this.#begin(request, undefined);
    const handleKey = Object.getOwnPropertySymbols(stream).find(({ description }) => description === 'kHandle');
    const handle = handleKey && stream[handleKey];
    if (handle) ResourceTag.set(handle, new Tag(SERVER_STREAM, scope));
    return scope;
  }

  #before(id: number): void {
    const resource = executionAsyncResource();
    const tickScope = (resource as Tick)[TICK_SCOPE];
    if (tickScope !== undefined) return this.#enter(tickScope, NEXT_TICK, now());
    let tag = ResourceTag.of(resource);
    if (!tag) {
      if (types.isPromise(resource)) return void (this.#trackedPromiseId = id);
      tag = ResourceTag.set(resource, new Tag(kindOfOlder(resource), NO_SCOPE));
      tag.isOlder = true;
      if (tag.kind.serves === 'writer') this.#sockets.created(resource, tag);
    }
    const { kind } = tag;
    const at = now();
    if (kind.phase === POLL) this.poolJobs?.completed(id);
    if (kind.phase !== null && this.#outer.length === 0) {
      const phase = kind.phaseNow?.(resource) ?? kind.phase;
      this.timer.startTurn(phase);
      this.#scopes.startTurn(phase === TIMERS);
      this.#sockets.startTurn(tag, at);
      this.account?.startTurn(tag, resource, phase, at);
      this.#turnStartedAt = at;
      const isInDoubt = kind.serves === 'writer' && (tag.scope === NO_SCOPE || tag.exchange?.wasWrittenOnReading);
      this.#doubtedWriter = isInDoubt ? tag.scope : null;
      this.#isSpawning = false;
      this.#awaitsStream = kind.type === 'HTTP2SESSION';
    }
    this.#enter(tag.scope, kind.queue, at);
  }

  #beforePromise(scope: AsyncOwner): void {
    this.#sockets.promiseResumed();
    const writer = this.#doubtedWriter;
    if (writer) {
      this.#doubtedWriter = null;
      // Around a call that takes a callback, the application's own promise says less than the write did.
      const isCorrection = scope.request !== writer.request || !writer.origin || !scope.origin?.isDirect;
      if (scope !== NO_SCOPE && isCorrection) this.timer.claim(this.#turnStartedAt, scope.request, scope.origin);
      if (scope.request) this.account?.claim(scope.request);
    }
    this.#enter(scope, MICROTASK, now());
  }

  #enter(given: AsyncOwner, queue: number, at: number): void {
    const { running } = this.#scopes;
    const isNested = this.#outer.push(running) > 1;
    const scope = given.request?.isLongOver(at) ? new AsyncOwner(null, given.origin, given.isOwn, null, 0) : given;
    if (isNested && !scope.request && (running.request || !scope.origin)) return;
    if (scope.request) this.account?.resume(scope.request, scope, at, queue === MICROTASK);
    if (isNested && scope.request === running.request) return this.#scopes.switchTo(scope);
    if (!isNested) {
      if (queue !== UNKNOWN) this.timer.countQueued(queue);
      this.#state.slots[SLOT.queue] = this.#queue = queue;
    }
    this.#switchTo(scope, at);
  }

  /** From `at` on, the time is this scope's. */
  #switchTo(scope: AsyncOwner, at: number): void {
    this.#endStretch(at);
    this.#scopes.switchTo(scope);
    const { slots, requests } = this.#state;
    slots[SLOT.callbackStartedAt] = this.#from = at;
    slots[SLOT.origin] = scope.origin ? scope.origin.id : 0;
    slots[SLOT.request] = scope.request ? scope.request.serialIn(requests) : 0;
  }

  #endStretch(at: number): void {
    const from = this.#from;
    if (from === 0) return;
    const { request, origin } = this.#scopes.running;
    this.#state.slots[SLOT.callbackStartedAt] = this.#from = 0;
    this.timer.add(from, at, this.#queue, request, origin);
    this.account?.ran(from, at, this.#queue, request, origin);
  }
}

/** A hook that runs at the very end of the stack can overflow it, which is no fault of the monitor's. */
function report(error: unknown): void {
  if (!(error instanceof RangeError)) warnOfFault(error);
}
