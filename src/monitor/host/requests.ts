import type { IncomingMessage, ServerResponse } from 'node:http';
import type { RequestInfo } from '../messages.ts';
import { routeLabel } from '../route-label.ts';
import type { SharedState } from '../shared-state.ts';
import { hints, type RouteTemplate, type TraceIds } from './request-hints.ts';

const MAX_OPEN = 1000;
const MAX_LISTED = 10;
const TRACE_ATTEMPTS = 8;
/** Work that outlives its response by more than this, such as a poller that a request started, is not that request's. */
const AFTERLIFE_MS = 2000;

export const REQUEST_START = 'http.server.request.start';
export type RequestStart = { request: IncomingMessage; response: ServerResponse };

type ExpressRequest = { originalUrl?: string; baseUrl?: string; route?: { path?: unknown } };

export const requestLine = (request: IncomingMessage & ExpressRequest): string =>
  `${request.method} ${request.originalUrl ?? request.url}`;

const isOver = (response: ServerResponse) => response.writableEnded || response.destroyed;

/** The requests that may have a part in a stall: those still open, and those that ended once the loop was late. */
export class OpenRequests {
  #responses: ServerResponse[] = [];

  add(response: ServerResponse, isLate: boolean): void {
    // Keeping finished requests even until the next beat would make each young collection copy them.
    const last = this.#responses.at(-1);
    if (last && !isLate && isOver(last)) this.#responses.pop();
    if (this.#responses.length < MAX_OPEN * 2) this.#responses.push(response);
  }

  forgetFinished(): void {
    if (this.#responses.length > 0)
      this.#responses = this.#responses.filter((response) => !isOver(response)).slice(-MAX_OPEN);
  }

  labels(): string[] {
    const labels = new Set<string>();
    for (const { req } of this.#responses.toReversed()) {
      if (labels.add(routeLabel(requestLine(req))).size === MAX_LISTED) break;
    }
    return [...labels];
  }
}

/** A request that callbacks are traced back to. */
export class FollowedRequest {
  template: RouteTemplate | undefined;
  readonly #line: string;
  #serial = 0;
  #response: ServerResponse | null;
  #endedAt = Number.POSITIVE_INFINITY;
  #trace: TraceIds | undefined;
  #traceAttempts = TRACE_ATTEMPTS;

  constructor(line: string, response: ServerResponse) {
    this.#line = line;
    this.#response = response;
  }

  /** Its number in shared memory, where newer requests may have taken its place since it last ran. */
  serialIn(state: SharedState, at: number): number {
    if (at - this.#endedAt > AFTERLIFE_MS) return 0;
    if (!state.holdsRequest(this.#serial)) this.#serial = state.addRequest(this.#line);
    return this.#serial;
  }

  /** Lets go of a finished response: a long-lived promise or timer may keep this object. */
  releaseIfOver(at: number): boolean {
    if (this.#response && !isOver(this.#response)) return false;
    this.template = this.#resolveTemplate();
    this.#response = null;
    this.#endedAt = at;
    return true;
  }

  /** The trace is only active inside the application's callbacks, so look whenever one of them starts something. */
  lookForTrace(): void {
    if (!this.#trace && this.#traceAttempts-- > 0) this.#trace = attempt(hints().readTrace);
  }

  info(at: number): RequestInfo | null {
    if (at - this.#endedAt > AFTERLIFE_MS) return null;
    const template = this.#resolveTemplate();
    return { route: template ? `${this.#line.split(' ', 1)[0]} ${template}` : routeLabel(this.#line), ...this.#trace };
  }

  #resolveTemplate(): string | undefined {
    if (this.template) return typeof this.template === 'string' ? this.template : attempt(this.template);
    // Under a mounted router, Express's `baseUrl` holds real values and `route.path` is only the tail.
    const request = this.#response?.req as ExpressRequest | undefined;
    return request?.baseUrl === '' && typeof request.route?.path === 'string' ? request.route.path : undefined;
  }
}

/** These run inside async hooks, where a throw would end the process. */
function attempt<T>(read: (() => T) | undefined): T | undefined {
  try {
    return read?.();
  } catch {
    return undefined;
  }
}
