import watchdogScript from 'embed:../watchdog/main.ts';
import { type MessagePort, threadId, Worker } from 'node:worker_threads';
import { messageOf } from '../../model/errors.ts';
import { drainChannel, openChannel } from '../channel.ts';
import { now } from '../clock.ts';
import { channelOf, type Settings, type ToHost, type ToWatchdog, type WatchdogData } from '../messages.ts';
import { FLAG, type SharedState } from '../shared-state.ts';
import { guarded } from '../warn.ts';
import { processInfo } from './process-info.ts';

/** A watched thread's line to the watchdog. It never holds the thread open. */
export class Link {
  readonly #settings: Settings;
  readonly #state: SharedState;
  readonly #channel: MessagePort;
  readonly #receive: (message: ToHost) => void;
  /** A channel drops what is posted before the other end opens it. */
  #outbox: ToWatchdog[] | null = [];
  #watchdog: Worker | undefined;

  constructor(settings: Settings, state: SharedState, receive: (message: ToHost) => void) {
    this.#settings = settings;
    this.#state = state;
    this.#receive = guarded(receive);
    this.#channel = openChannel(channelOf(settings, threadId), this.#receive);
    this.#channel.unref();
  }

  startWatchdog(onLost: (reason: string) => void): void {
    const owner = { threadId, buffer: this.#state.buffer };
    const workerData: WatchdogData = {
      settings: this.#settings,
      process: processInfo(),
      owner,
      poolSizeSetting: process.env.UV_THREADPOOL_SIZE,
    };
    // Its own `stdout` and `stderr` keep Node from opening the host's streams to pipe them.
    this.#watchdog = new Worker(watchdogScript, {
      name: 'loopscope',
      eval: true,
      execArgv: [],
      env: {},
      stdout: true,
      stderr: true,
      workerData,
      resourceLimits: { maxYoungGenerationSizeMb: 1, maxOldGenerationSizeMb: 768 },
    });
    let reason = 'it was stopped';
    this.#watchdog.on('error', (error) => (reason = messageOf(error)));
    this.#watchdog.on(
      'exit',
      guarded(() => this.#watchdog && onLost(reason)),
    );
    this.#watchdog.unref();
  }

  joinWatchdog(): void {
    const lobby = openChannel(this.#settings.channel);
    lobby.postMessage({ threadId, buffer: this.#state.buffer });
    lobby.close();
  }

  get isAttached(): boolean {
    return Atomics.load(this.#state.flags, FLAG.attached) === 1;
  }

  send(...messages: ToWatchdog[]): void {
    if (this.#outbox) {
      if (this.#outbox.length < 100) this.#outbox.push(...messages);
      if (!this.isAttached) return;
      messages = this.#outbox;
      this.#outbox = null;
    }
    for (const message of messages) this.#channel.postMessage(message);
  }

  /** Blocks until the watchdog raises `flag`, answering its questions meanwhile. */
  waitFor(flag: number, timeoutMs: number): boolean {
    const deadline = now() + timeoutMs;
    let raised = false;
    while (!raised && now() < deadline) {
      raised = Atomics.wait(this.#state.flags, flag, 0, 2) !== 'timed-out';
      this.send();
      drainChannel(this.#channel, this.#receive);
    }
    return raised;
  }

  close(): void {
    void this.#watchdog?.terminate();
    this.#watchdog = undefined;
    this.#channel.close();
  }
}
