import type { MessagePort } from 'node:worker_threads';
import { drainChannel, openChannel } from '../channel.ts';
import type { Questions, ToHost, ToWatchdog } from '../messages.ts';
import { guarded } from '../warn.ts';

/** The watchdog's end of the channel to one watched thread. */
export class HostLine {
  readonly #channel: MessagePort;
  readonly #receive: (message: ToWatchdog) => void;
  readonly #waiting = new Map<number, (answer: unknown) => void>();
  #nextId = 0;
  #open = true;

  constructor(name: string, receive: (message: Exclude<ToWatchdog, { type: 'answer' }>) => void) {
    this.#receive = guarded((message: ToWatchdog) =>
      message.type === 'answer' ? this.#waiting.get(message.id)?.(message.answer) : receive(message),
    );
    this.#channel = openChannel(name, this.#receive);
  }

  send(message: ToHost): void {
    if (this.#open) this.#channel.postMessage(message);
  }

  drain(): void {
    if (this.#open) drainChannel(this.#channel, this.#receive);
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
