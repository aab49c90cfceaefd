import { threadId } from 'node:worker_threads';
import { unsampled } from '../diagnose/unsampled.ts';
import type { Stall } from '../messages.ts';
import { FindingSink } from '../output/finding-sink.ts';
import { countStall, toFinding } from '../output/records.ts';
import { StandardStreams } from '../output/streams.ts';
import type { SharedState } from '../shared-state.ts';
import type { Subscriber } from './engine.ts';
import { writeBetweenHostLines } from './output-probe.ts';
import { processInfo } from './process-info.ts';

/** Reports stalls from the watched thread itself, when there can be no watchdog. */
export class Fallback {
  readonly #state: SharedState;
  readonly #subscribers: ReadonlyMap<string, Subscriber>;
  readonly #sinks = new Map<string, FindingSink>();
  readonly #process = processInfo();
  readonly #streams = new StandardStreams(writeBetweenHostLines, this.#process.errorLog);
  readonly #reason: string;

  constructor(state: SharedState, subscribers: ReadonlyMap<string, Subscriber>, reason: string) {
    this.#state = state;
    this.#subscribers = subscribers;
    this.#reason = `the watchdog thread is not running (${reason})`;
  }

  /** Opens each subscriber's recording, and closes those of subscribers that have left. */
  update(): void {
    for (const [id, { subscription, deliver }] of this.#subscribers)
      if (!this.#sinks.has(id))
        this.#sinks.set(id, new FindingSink(subscription, this.#process, this.#streams, deliver));
    for (const [id, sink] of this.#sinks) if (!this.#subscribers.has(id) && this.#sinks.delete(id)) sink.close();
  }

  report(stall: Stall): void {
    if (stall.ownWork) return;
    const finding = toFinding(unsampled(stall, this.#reason), { threadId, launcher: this.#process.launcher });
    countStall(this.#state, finding);
    for (const sink of this.#sinks.values()) sink.finding(finding);
  }

  flush(): void {
    for (const sink of this.#sinks.values()) sink.flushRepeats();
    void this.#streams.flush();
  }
}
