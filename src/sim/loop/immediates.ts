import type { Loop } from './loop.ts';
import { Operation, type Steps } from './operation.ts';

export abstract class Check extends Operation {
  referenced = true;
  active = true;

  constructor(loop: Loop) {
    super(loop, undefined, 'Immediate');
  }

  get kind(): 'immediate' {
    return 'immediate';
  }
}

/** The queue of the check phase. */
export class Immediates {
  referencedCount = 0;
  queue: Check[] = [];
  readonly #loop: Loop;

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  add(immediate: Check): void {
    this.queue.push(immediate);
    this.referencedCount++;
    this.#loop.observer?.queued?.(immediate);
  }

  clear(immediate: Check): void {
    if (!immediate.active) return;
    this.#retire(immediate);
    this.#loop.observer?.cancelled?.(immediate);
  }

  setReferenced(immediate: Check, referenced: boolean): void {
    if (!immediate.active || immediate.referenced === referenced) return;
    immediate.referenced = referenced;
    this.referencedCount += referenced ? 1 : -1;
  }

  /** Runs a snapshot: additions wait for the next iteration. */
  *check(): Steps {
    const snapshot = this.queue;
    this.queue = [];
    for (const immediate of snapshot) {
      if (!immediate.active) continue;
      this.#retire(immediate);
      yield immediate;
    }
  }

  #retire(immediate: Check): void {
    this.setReferenced(immediate, false);
    immediate.active = false;
  }
}
