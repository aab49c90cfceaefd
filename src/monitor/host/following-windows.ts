import { KINDS_OF_REQUEST } from './stack-budget.ts';

/** A busy server follows callbacks for this share of the time, and can save up this much of it. */
const SHARE_OF_TIME = 0.1;
const MAX_CREDIT_MS = 1000;
/** The longer a kind of request has been absent, up to this long, the more it may borrow. */
const MAX_LOAN_MS = 5000;
/** A kind that has stalled the loop is followed whatever the credit, unless it comes more often than this. */
const LEAST_GAP_MS = 50;
/** A stream or a long poll must not keep a window open. */
const LONGEST_REQUEST_MS = 5000;

type Request = { readonly kind: number; readonly startedAt: number; readonly isOver: boolean };

/**
 * Decides when a busy server follows callbacks. The cost is in having hooks on at all, so they are on while a rare
 * request is open, and now and then for a whole second, which finds common requests and work outside any request.
 */
export class FollowingWindows {
  readonly #seenAt: Float64Array;
  #awaited: Request[] = [];
  #creditMs = MAX_CREDIT_MS / 2;
  #at: number;
  #openUntil = 0;
  #isCharged = false;

  /** Every kind counts as rare until it has been seen. */
  constructor(at: number) {
    this.#at = at;
    this.#seenAt = new Float64Array(KINDS_OF_REQUEST).fill(at - MAX_LOAN_MS);
  }

  /** Whether a window must be open for this new request. */
  admits(request: Request, hasStalled: boolean): boolean {
    const { kind, startedAt } = request;
    const gapMs = Math.min(MAX_LOAN_MS, startedAt - (this.#seenAt[kind] as number));
    this.#seenAt[kind] = startedAt;
    if (gapMs < LEAST_GAP_MS || (!hasStalled && this.#creditMs + gapMs < MAX_CREDIT_MS)) return false;
    // What is followed for a known stall is not charged, or other causes would never get their turn.
    this.#isCharged ||= !hasStalled;
    this.#awaited.push(request);
    return true;
  }

  /** Call on each beat. */
  isOpenAt(at: number): boolean {
    const ms = at - this.#at;
    this.#at = at;
    this.#creditMs += ms * SHARE_OF_TIME - (this.#isCharged ? ms : 0);
    if (this.#creditMs >= MAX_CREDIT_MS) {
      this.#creditMs = MAX_CREDIT_MS;
      this.#openUntil = at + MAX_CREDIT_MS;
    }
    if (this.#awaited.length > 0)
      this.#awaited = this.#awaited.filter(({ isOver, startedAt }) => !isOver && at - startedAt < LONGEST_REQUEST_MS);
    const isTimed = at < this.#openUntil;
    this.#isCharged = isTimed || (this.#isCharged && this.#awaited.length > 0);
    return isTimed || this.#awaited.length > 0;
  }
}
