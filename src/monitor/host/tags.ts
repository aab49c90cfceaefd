import type { RequestStep } from '../account/steps.ts';
import type { StartingLine } from './origins.ts';
import type { FollowedRequest } from './requests.ts';
import type { Kind } from './resource-kinds.ts';

/** On whose behalf a promise or resource was made, and so its callbacks run. Many share one. */
export class AsyncOwner {
  readonly request: FollowedRequest | null;
  origin: StartingLine | null;
  /** The application was on the stack, so the callback may be its own code, which goes on to other lines. */
  readonly isOwn: boolean;
  /** The step of the request that made it, and the number of the step in which the application asked for it. */
  readonly step: RequestStep | null;
  readonly askedIn: number;

  constructor(
    request: FollowedRequest | null,
    origin: StartingLine | null,
    isOwn: boolean,
    step: RequestStep | null,
    askedIn: number,
  ) {
    this.request = request;
    this.origin = origin;
    this.isOwn = isOwn;
    this.step = step;
    this.askedIn = askedIn;
  }
}

export const NO_SCOPE = new AsyncOwner(null, null, false, null, 0);

/** What is known of one resource. */
export class Tag {
  kind: Kind;
  scope: AsyncOwner;
  /** For a client's socket, and for a server's connection. */
  exchange: Exchange | null = null;
  /** Made before following began. Under `run`, only the monitor's own resources are. */
  isOlder = false;

  constructor(kind: Kind, scope: AsyncOwner) {
    this.kind = kind;
    this.scope = scope;
  }
}

/** The latest messages on one connection. */
export class Exchange {
  writtenAt = 0;
  readAt = 0;
  /** The number of the request that wrote last, or 0. */
  writer = 0;
  /** The last write came in the turn that read an answer, which is when a pool passes a connection on. */
  wasWrittenOnReading = false;
  /** Several writers have been waiting for answers at once, so nobody can tell whose comes next. */
  pipelinedUntil = 0;
  usualWaitMs = Number.NaN;
  /** The other end's address, once looked up. */
  peer: string | null | undefined;
  /** On a server: when the client connected, by estimate, and in which poll it was accepted. */
  connectedAt = 0;
  acceptedInPoll = -1;
  /** On a server: how many requests in a row came as soon as the one before was answered. */
  quickReturns = 0;
}

// Private fields on other people's objects are invisible to them, and faster than a WeakMap.
// The classes are written out apart: V8 keeps one cache for each piece of code, and a shared one is slow.

class OnExistingObject {
  constructor(target: object) {
    return target;
  }
}

/** A promise is tagged once, as it is made. */
export class PromiseTag extends OnExistingObject {
  readonly #scope: AsyncOwner;

  constructor(promise: object, scope: AsyncOwner) {
    super(promise);
    this.#scope = scope;
  }

  static of(promise: object): AsyncOwner {
    return #scope in promise ? promise.#scope : NO_SCOPE;
  }
}

export class ResourceTag extends OnExistingObject {
  #tag: Tag | undefined;

  static of(resource: object): Tag | undefined {
    return #tag in resource ? resource.#tag : undefined;
  }

  static set(resource: object, tag: Tag): Tag {
    (#tag in resource ? resource : new ResourceTag(resource)).#tag = tag;
    return tag;
  }
}

/** On an HTTP/2 stream. */
export class StreamTag extends OnExistingObject {
  #request: FollowedRequest | undefined;

  static of(stream: object): FollowedRequest | undefined {
    return #request in stream ? stream.#request : undefined;
  }

  static set(stream: object, request: FollowedRequest): void {
    (#request in stream ? stream : new StreamTag(stream)).#request = request;
  }
}
