import type { FollowedRequest } from './requests.ts';

// Private fields on other people's objects are invisible to them, and faster than a WeakMap.
// The two classes are written out apart: V8 keeps one cache for each piece of code, and a shared one is slow.

class OnExistingObject {
  constructor(target: object) {
    return target;
  }
}

/** A promise is tagged once, as it is made. */
export class PromiseTag extends OnExistingObject {
  readonly #request: FollowedRequest;

  constructor(promise: object, request: FollowedRequest) {
    super(promise);
    this.#request = request;
  }

  static of(promise: object): FollowedRequest | null {
    return #request in promise ? promise.#request : null;
  }
}

/** What a resource's callbacks mean for the loop. */
export type Kind = {
  phase: number | null;
  queue: number;
  /** For a handle, whose last callback comes in the close phase. */
  phaseNow: ((handle: object) => number) | null;
  carriesRequest: boolean;
};
export type Tag = { kind: Kind; request: FollowedRequest | null };

export class ResourceTag extends OnExistingObject {
  #tag: Tag | undefined;

  static of(resource: object): Tag | undefined {
    return #tag in resource ? resource.#tag : undefined;
  }

  static set(resource: object, tag: Tag): void {
    (#tag in resource ? resource : new ResourceTag(resource)).#tag = tag;
  }
}
