import type { IncomingMessage } from 'node:http';
import type { RequestStep } from '../account/steps.ts';
import type { RequestInfo } from '../messages.ts';
import type { RequestTable } from '../request-table.ts';
import { routeLabel } from '../route-label.ts';
import { expressTemplate } from './express-template.ts';
import type { StartingLine } from './origins.ts';
import { readField } from './read-field.ts';
import { attempt, hints, type RouteTemplate, type TraceIds } from './request-hints.ts';
import { kindOfRequest } from './stack-budget.ts';
import type { Exchange } from './tags.ts';

const MAX_OPEN = 20_000;
const MAX_LISTED = 10;
const MAX_SEARCHED = 1000;
const TRACE_ATTEMPTS = 8;
/** Work that outlives its response by more than this, such as a poller that a request started, is not that request's. */
const AFTERLIFE_MS = 2000;

/** An HTTP/1 response, or an HTTP/2 stream. */
export type Response = NodeJS.EventEmitter & {
  writableEnded: boolean;
  finished?: boolean;
  headersSent: boolean;
  destroyed: boolean;
  req?: IncomingMessage;
};

let count = 0;

/** A request, or work named with `label()`, that callbacks are traced back to. */
export class FollowedRequest {
  /** Wraps, and is never 0. */
  readonly number = (count = (count % 0x7fffffff) + 1);
  readonly startedAt: number;
  endedAt = Number.POSITIVE_INFINITY;
  /** For labelled work inside a request, that request; otherwise this. */
  root: FollowedRequest = this;
  /** Let go of once it has ended, as a long-lived promise or timer may keep this object. */
  response: Response | null;
  /** What a framework was given, which may come to hold the route. */
  incoming: IncomingMessage | undefined;
  template: RouteTemplate | undefined;
  /** Whether the budget of stacks lets it capture any. */
  isTraced = false;
  isHttp2 = false;
  lastAsked: StartingLine | null = null;
  /** While it is being accounted for: its latest step, when it reached the server by estimate, and its connection. */
  step: RequestStep | null = null;
  arrivedAt = 0;
  connection: Exchange | null = null;
  /** It is still counted, but its steps are no longer kept. */
  isUnexplained = false;
  /** When its answer was first seen to have begun, and whether the watchdog has its route. */
  answeringSince = 0;
  isNamed = false;
  /** Its place in the list of open requests. */
  index = -1;
  readonly #method: string | null;
  readonly #target: string;
  #kind = -1;
  #serial = 0;
  #trace: TraceIds | undefined;
  #traceAttempts = TRACE_ATTEMPTS;

  /** Labelled work has no method and no response, and its `target` is its name. */
  constructor(method: string | null, target: string, response: Response | null, startedAt: number) {
    this.#method = method;
    this.#target = target;
    this.response = response;
    this.incoming = response?.req;
    this.startedAt = startedAt;
  }

  /** Labelled work inside a request is of that request's kind. */
  get kind(): number {
    const { root } = this;
    return root.#kind >= 0 ? root.#kind : (root.#kind = kindOfRequest(root.#method, root.#target));
  }

  get hasEnded(): boolean {
    return this.endedAt !== Number.POSITIVE_INFINITY;
  }

  get isOver(): boolean {
    const { response } = this;
    if (!response) return this.hasEnded;
    // On an HTTP/1 response, `writableEnded` is a getter that makes an ordinary read of `finished`.
    return readField(response, this.isHttp2 ? 'writableEnded' : 'finished') || readField(response, 'destroyed');
  }

  isLongOver(at: number): boolean {
    return at - this.endedAt > AFTERLIFE_MS;
  }

  /** Its number in shared memory, where newer requests may have taken its place since it last ran. */
  serialIn(table: RequestTable): number {
    if (!table.holds(this.#serial)) this.#serial = table.add(this.#method, this.#target, !this.hasEnded);
    return this.#serial;
  }

  /** For a request whose route may be asked for after its end. */
  keepRoute(): void {
    this.template = this.#resolveTemplate();
  }

  end(at: number, table: RequestTable): void {
    if (typeof this.template === 'function') this.template = undefined;
    this.response = this.connection = null;
    this.incoming = undefined;
    this.endedAt = at;
    table.close(this.#serial);
  }

  /** The trace is only active inside the application's callbacks, so look whenever one of them starts something. */
  lookForTrace(): void {
    if (this.#traceAttempts > 0 && !this.#trace) {
      this.#traceAttempts--;
      this.#trace = attempt(hints().readTrace);
    }
  }

  info(at: number): RequestInfo | null {
    return this.isLongOver(at) ? null : { route: this.route(), ...this.#trace };
  }

  route(): string {
    if (this.#method === null) return this.#target;
    const template = this.#resolveTemplate();
    return template ? `${this.#method} ${template}` : routeLabel(`${this.#method} ${this.#target}`);
  }

  #resolveTemplate(): string | undefined {
    const { template, incoming } = this;
    if (typeof template === 'string') return template;
    return attempt(
      template ?? (incoming && Reflect.has(incoming, 'route') ? () => expressTemplate(incoming) : undefined),
    );
  }
}

/** The requests that have not been seen to end. */
export class OpenRequests {
  readonly all: FollowedRequest[] = [];
  #cursor = 0;

  /** False when there are too many. */
  add(request: FollowedRequest): boolean {
    if (this.all.length >= MAX_OPEN) return false;
    request.index = this.all.push(request) - 1;
    return true;
  }

  remove(request: FollowedRequest): void {
    if (request.index < 0) return;
    const last = this.all.pop() as FollowedRequest;
    if (last !== request) {
      this.all[request.index] = last;
      last.index = request.index;
    }
    request.index = -1;
  }

  /** Each in turn, round and round. */
  next(): FollowedRequest | undefined {
    if (--this.#cursor < 0 || this.#cursor >= this.all.length) this.#cursor = this.all.length - 1;
    return this.all[this.#cursor];
  }

  routes(): string[] {
    const routes = new Set<string>();
    for (const request of this.all.slice(-MAX_SEARCHED).reverse()) {
      if (routes.add(request.route()).size === MAX_LISTED) break;
    }
    return [...routes];
  }
}
