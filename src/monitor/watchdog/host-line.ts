import { BroadcastChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import type { Questions, ToHost, ToWatchdog } from '../messages.ts';
import { guarded } from '../warn.ts';

/** The watchdog's end of the channel to one watched thread. */
export class HostLine {
  readonly #channel: BroadcastChannel;
  readonly #receive: (message: ToWatchdog) => void;
  readonly #waiting = new Map<number, (answer: unknown) => void>();
  #nextId = 0;
  #open = true;

  constructor(name: string, receive: (message: Exclude<ToWatchdog, { type: 'answer' }>) => void) {
    this.#receive = guarded((message: ToWatchdog) =>
      message.type === 'answer' ? this.#waiting.get(message.id)?.(message.answer) : receive(message),
    );
    this.#channel = new BroadcastChannel(name);
    this.#channel.onmessage = (event) => this.#receive((event as { data: ToWatchdog }).data);
  }

  send(message: ToHost): void {
    if (this.#open) this.#channel.postMessage(message);
  }

  /** Handles what has been sent so far, without waiting for the loop. */
  drain(): void {
    const next = () => (this.#open ? receiveMessageOnPort(this.#channel as unknown as MessagePort) : undefined);
    for (let received = next(); received; received = next()) this.#receive(received.message);
  }

  /** Resolves to null if the thread is too busy to answer in time. */
  ask<Topic extends keyof Questions>(
    type: Topic,
    ask: Questions[Topic]['ask'],
    timeoutMs: number,
  ): Promise<Questions[Topic]['answer'] | null> {
    if (!this.#open) return Promise.resolve(null);
    const id = ++this.#nextId;
    return new Promise((resolve) => {
      const settle = (answer: unknown) => {
        clearTimeout(timer);
        this.#waiting.delete(id);
        resolve(answer as Questions[Topic]['answer'] | null);
      };
      const timer = setTimeout(settle, timeoutMs, null);
      this.#waiting.set(id, settle);
      this.send({ type, id, ask } as ToHost);
    });
  }

  close(): void {
    this.#open = false;
    this.#channel.close();
    for (const settle of this.#waiting.values()) settle(null);
  }
}
