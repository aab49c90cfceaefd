import { BroadcastChannel, MessageChannel, MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { unsupportedRuntime } from './runtime.ts';
import { guarded } from './warn.ts';

/** Names one kind of message, with the types of what it carries and of its answer. */
export type Topic<Payload = void, Answer = void> = string & {
  readonly types?: (payload: Payload) => [Payload, Answer];
};

export const topic = <Payload = void, Answer = void>(name: string): Topic<Payload, Answer> => name;

/** A question has an `id`, and its answer has the same `id` and no topic. */
type Envelope = { topic?: string; id?: number; payload: unknown };

/**
 * The port under a BroadcastChannel. From Node 22 the channel wraps each message in an event, for which it loads all of
 * `fetch`: a stall of some 50 ms, and 7 MB a thread. Other runtimes have no such port, and no watchdog to talk to.
 */
function openChannel(name: string): MessagePort {
  if (unsupportedRuntime()) return new MessageChannel().port1;
  const channel = new BroadcastChannel(name);
  const port = Object.getOwnPropertySymbols(channel)
    .map((key): unknown => Reflect.get(channel, key))
    .find((value) => value instanceof MessagePort)!;
  return port.removeAllListeners('message');
}

/** One end of the channel between a watched thread and the watchdog. It never holds its thread open. */
export class TopicPort {
  readonly #channel: MessagePort;
  readonly #handlers = new Map<string, (payload: unknown) => unknown>();
  readonly #waiting = new Map<number, (answer: unknown) => void>();
  #nextId = 0;
  #isOpen = true;

  constructor(name: string) {
    this.#channel = openChannel(name).on('message', this.#receive);
    this.#channel.unref();
  }

  /** A message is dropped if the other end is not open, or has no handler for it. */
  send<Payload>(topic: Topic<Payload>, payload: Payload): void {
    this.#post({ topic, payload });
  }

  /** A topic has one handler, whose result answers `ask`. Returns a function that removes it. */
  on<Payload, Answer>(topic: Topic<Payload, Answer>, handler: (payload: Payload) => Answer): () => void {
    this.#handlers.set(topic, handler as (payload: unknown) => unknown);
    return () => void this.#handlers.delete(topic);
  }

  /** For the watchdog. Resolves to null if the thread has no handler, or is too busy to answer in time. */
  ask<Payload, Answer>(topic: Topic<Payload, Answer>, payload: Payload, timeoutMs: number): Promise<Answer | null> {
    if (!this.#isOpen) return Promise.resolve(null);
    const id = ++this.#nextId;
    return new Promise((resolve) => {
      const settle = (answer: unknown) => {
        clearTimeout(timer);
        this.#waiting.delete(id);
        resolve(answer as Answer | null);
      };
      const timer = setTimeout(settle, timeoutMs, null);
      this.#waiting.set(id, settle);
      this.#post({ topic, id, payload });
    });
  }

  /** Handles what has been sent so far, without waiting for the loop. */
  drain(): void {
    while (this.#isOpen) {
      const next = receiveMessageOnPort(this.#channel);
      if (!next) return;
      this.#receive(next.message);
    }
  }

  close(): void {
    this.#isOpen = false;
    this.#channel.close();
    for (const settle of this.#waiting.values()) settle(null);
  }

  #post(envelope: Envelope): void {
    if (this.#isOpen) this.#channel.postMessage(envelope);
  }

  readonly #receive = guarded(({ topic, id, payload }: Envelope) => {
    if (topic === undefined) return this.#waiting.get(id ?? 0)?.(payload);
    const answer = this.#handlers.get(topic)?.(payload);
    if (id !== undefined) this.#post({ id, payload: answer ?? null });
  });
}
