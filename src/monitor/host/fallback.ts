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
  readonly #reason: string;

  constructor(state: SharedState, subscribers: ReadonlyMap<string, Subscriber>, reason: string) {
    this.#state = state;
    this.#subscribers = subscribers;
    this.#reason = `the watchdog thread is not running (${reason})`;
  }

  report(stall: Stall): void {
    const finding = toFinding(unsampled(stall, this.#reason), { threadId, launcher: this.#process.launcher });
    countStall(this.#state, finding);
    for (const outlet of this.#currentOutlets()) outlet.finding(finding);
  }

  flush(): void {
    for (const outlet of this.#currentOutlets()) outlet.flushRepeats();
  }

  #currentOutlets(): Outlet[] {
    return [...this.#subscribers].map(([id, { subscription, deliver }]) => {
      const outlet = this.#outlets.get(id) ?? new Outlet(subscription, this.#process, deliver);
      this.#outlets.set(id, outlet);
      return outlet;
    });
  }
}
