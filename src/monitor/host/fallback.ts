import { threadId } from 'node:worker_threads';
import { unsampled } from '../diagnose/unsampled.ts';
import type { Stall } from '../messages.ts';
import { Outlet } from '../output/outlet.ts';
import { countStall, toFinding } from '../output/records.ts';
import type { SharedState } from '../shared-state.ts';
import type { Subscriber } from './engine.ts';
import { processInfo } from './process-info.ts';

/** Reports stalls from the watched thread itself, when there can be no watchdog or it has died. */
export class Fallback {
  readonly #state: SharedState;
  readonly #subscribers: ReadonlyMap<string, Subscriber>;
  readonly #outlets = new Map<string, Outlet>();
  readonly #process = processInfo();

  constructor(state: SharedState, subscribers: ReadonlyMap<string, Subscriber>) {
    this.#state = state;
    this.#subscribers = subscribers;
  }

  report(stall: Stall, reason: string): void {
    const diagnosis = unsampled(stall, `the watchdog thread is not running (${reason})`);
    const finding = toFinding(diagnosis, { threadId, launcher: this.#process.launcher });
    countStall(this.#state, finding);
    for (const outlet of this.#currentOutlets()) outlet.finding(finding);
  }

  flush(): void {
    for (const outlet of this.#outlets.values()) outlet.flushRepeats();
  }

  #currentOutlets(): Outlet[] {
    return [...this.#subscribers].map(([id, { subscription, deliver }]) => {
      const outlet = this.#outlets.get(id) ?? new Outlet(subscription, this.#process, deliver);
      this.#outlets.set(id, outlet);
      return outlet;
    });
  }
}
