import { queueFull, tooLarge } from './refusal.mjs';

/** One request's part of a quota. */
class Share {
  held = 0;
  #quota;

  constructor(quota) {
    this.#quota = quota;
  }

  take(amount) {
    const quota = this.#quota;
    // Trying again cannot help a request that needs more than there is.
    if (this.held + amount > quota.max) throw tooLarge(`The upload needs over ${quota.max} ${quota.unit}. Send less.`);
    if (quota.used + amount > quota.max) throw queueFull();
    quota.used += amount;
    this.held += amount;
  }

  release(kept = 0) {
    const freed = Math.max(0, this.held - kept);
    this.#quota.used -= freed;
    this.held -= freed;
  }
}

/** A bound on what all requests together may hold. Past it they are refused, not made to wait. */
export class Quota {
  used = 0;

  constructor(max, unit) {
    this.max = max;
    this.unit = unit;
  }

  share() {
    return new Share(this);
  }
}
