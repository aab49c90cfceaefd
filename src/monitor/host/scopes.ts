import { now } from '../clock.ts';
import { isSameLine, type StartingLine, type Origins } from './origins.ts';
import type { FollowedRequest } from './requests.ts';
import type { StackBudget } from './stack-budget.ts';
import { NO_SCOPE, PromiseTag, AsyncOwner } from './tags.ts';

/** How many stacks one turn may capture in callbacks of a package, and in those that may be the application's. */
const STACKS_IN_PACKAGE = 16;
const STACKS_IN_APPLICATION = 128;

/** Once a line's ways are known, only one of this many stacks is captured, to check that they still hold. */
const CHECK_EVERY = 16;
const PATTERNS = 1024;
const USES_TO_LEARN = 4;
const FRUITLESS_TO_LEARN = 200;
/** A package that has called back into the application once is watched for this long. */
const STACKS_AFTER_CALLBACK = 5000;

/** One call of the application's, which as a rule makes several promises, a write and a tick. */
type Call = { scope: AsyncOwner; origin: StartingLine; made: number; isAwaited: boolean; isKnown: boolean };

type Hook = (...args: never[]) => unknown;

/**
 * Decides on whose behalf each new promise or resource is made. With the application on the stack, it is that line's.
 * Otherwise a package is carrying on, and it inherits the line of the running callback.
 */
export class Scopes {
  /** That of the running callback. */
  running = NO_SCOPE;
  readonly #origins: Origins;
  readonly #budget: StackBudget;
  #isTimerTurn = false;
  #madeInPackage = 0;
  #madeInApplication = 0;
  #nextCaptureAt = 0;
  /** Past the limit, only some stacks are captured. What is made between two loses its line if they differ. */
  #unconfirmed: AsyncOwner | null = null;
  /** The kinds of the last few things made, two bits each, and the callback in which each such pattern was last seen. */
  #pattern = 0;
  readonly #patternSeenIn = new Uint32Array(PATTERNS);
  #callback = 1;
  #call: Call | null = null;
  #last = NO_SCOPE;

  constructor(origins: Origins, budget: StackBudget) {
    this.#origins = origins;
    this.#budget = budget;
  }

  startTurn(isTimerTurn: boolean): void {
    this.#isTimerTurn = isTimerTurn;
    this.#madeInPackage = this.#madeInApplication = this.#nextCaptureAt = 0;
  }

  switchTo(scope: AsyncOwner): void {
    this.running = scope;
    this.#unconfirmed = null;
    this.#callback = (this.#callback + 1) & 0x3fffffff;
    if (this.#call) this.#endCall(this.#call, true);
  }

  /** Lets go of the latest request. */
  tidy(): void {
    this.#last = NO_SCOPE;
  }

  /** `hook` is the outermost of our frames. `parent` is the promise that a new one continues, or null for one that continues none. */
  forNew(hook: Hook, parent?: object | null): AsyncOwner {
    const { running } = this;
    const { request } = running;
    if (request && !request.isTraced) return this.#scope(null, false, 0);
    const call = this.#call;
    if (call?.isKnown && call.made++ < call.origin.following) return call.scope;
    if (running.origin && !running.isOwn && !call) return this.#inPackage(running.origin, hook, parent);
    const made = ++this.#madeInApplication;
    // A loop makes the same things over and over, so a new pattern may be the line after it.
    this.#pattern = ((this.#pattern << 2) | (parent ? 1 : parent === null ? 2 : 3)) & (PATTERNS - 1);
    const isRepeat = this.#patternSeenIn[this.#pattern] === this.#callback;
    this.#patternSeenIn[this.#pattern] = this.#callback;
    if (made < this.#nextCaptureAt && (isRepeat || !this.#unconfirmed))
      return this.#unconfirmed ?? this.#scope(null, false, 0);
    if (!this.#mayCapture(request)) {
      this.#confirm(null);
      return this.#scope(null, false, 0);
    }
    const scope = this.#capture(hook, parent);
    if (made < STACKS_IN_APPLICATION) return scope;
    this.#confirm(scope.origin);
    this.#nextCaptureAt = made + (made >> 3);
    this.#unconfirmed = new AsyncOwner(request, scope.origin, scope.isOwn, scope.step, scope.askedIn);
    return scope;
  }

  /** The running callback's scope, brought up to the request's latest step. */
  continued(): AsyncOwner {
    const { origin, isOwn, askedIn } = this.running;
    return this.#scope(origin, isOwn, askedIn);
  }

  /** Most packages never call back into the application, so their stacks soon stop being worth a look. */
  #inPackage(origin: StartingLine, hook: Hook, parent?: object | null): AsyncOwner {
    const { running } = this;
    const isKnown = ++origin.fruitlessStacks > FRUITLESS_TO_LEARN && origin.fruitlessStacks % (CHECK_EVERY + 1) !== 0;
    if (isKnown || this.#madeInPackage++ >= STACKS_IN_PACKAGE || !this.#mayCapture(running.request))
      return this.#inherit(running);
    const scope = this.#capture(hook, parent);
    if (scope.origin !== origin) origin.fruitlessStacks = -STACKS_AFTER_CALLBACK;
    return scope;
  }

  #noteCall(scope: AsyncOwner, origin: StartingLine, hasParent: boolean): void {
    const call = this.#call;
    const isAwait = origin.isDirect && hasParent;
    if (call && !call.isKnown && (isAwait || isSameLine(origin, call.origin))) {
      call.made++;
      call.isAwaited ||= isAwait;
      return;
    }
    if (call) this.#endCall(call, false);
    const isKnown = ++origin.uses > USES_TO_LEARN && origin.following > 0 && origin.uses % CHECK_EVERY !== 0;
    this.#call = { scope, origin, made: 0, isAwaited: isAwait, isKnown };
  }

  #endCall({ origin, made, isAwaited, isKnown }: Call, endsCallback: boolean): void {
    if (!isKnown) origin.following = endsCallback && isAwaited ? Math.min(origin.following, made) : 0;
    this.#call = null;
  }

  #mayCapture(request: FollowedRequest | null): boolean {
    if (request) return this.#budget.allowsRequest;
    return this.#budget.allowsOtherWork(this.#isTimerTurn || this.running.origin !== null);
  }

  #confirm(origin: StartingLine | null): void {
    if (this.#unconfirmed && !isSameLine(this.#unconfirmed.origin, origin)) this.#unconfirmed.origin = null;
    this.#unconfirmed = null;
  }

  #capture(hook: Hook, parent?: object | null): AsyncOwner {
    const { running } = this;
    const { request } = running;
    const startedAt = now();
    const found = this.#origins.capture(hook, running.origin === null);
    this.#budget.spend(now() - startedAt, request !== null);
    if (found === 'nobody') return this.#scope(null, false, 0);
    if (typeof found !== 'string') {
      const step = request?.root.step;
      if (request) request.root.lastAsked = found;
      if (step) step.asked = found;
      const scope = this.#scope(found, true, step?.index ?? 0);
      this.#noteCall(scope, found, Boolean(parent));
      return scope;
    }
    // An async function that returns a promise waits for it in a job of the engine's, with no frame of its own.
    if (parent && (found === 'await-helper' || running.origin?.isDirect)) {
      const awaited = PromiseTag.of(parent);
      if (awaited.origin && awaited.request === request) return this.#scope(awaited.origin, true, awaited.askedIn);
    }
    return found === 'await-helper' ? this.#scope(null, false, 0) : this.#inherit(running);
  }

  #inherit({ origin, askedIn }: AsyncOwner): AsyncOwner {
    return this.#scope(origin, false, askedIn);
  }

  #scope(origin: StartingLine | null, isOwn: boolean, askedIn: number): AsyncOwner {
    const { running } = this;
    const { request } = running;
    if (!request && !origin) return NO_SCOPE;
    const step = request ? request.root.step : null;
    const last = this.#last;
    const isSame =
      last.request === request &&
      last.step === step &&
      last.origin === origin &&
      last.isOwn === isOwn &&
      last.askedIn === askedIn;
    if (!isSame) this.#last = new AsyncOwner(request, origin, isOwn, step, askedIn);
    return this.#last;
  }
}
