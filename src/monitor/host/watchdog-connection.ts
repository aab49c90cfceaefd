import watchdogScript from 'embed:../watchdog/main.ts';
import { threadId, Worker } from 'node:worker_threads';
import { messageOf } from '../../model/errors.ts';
import { now } from '../clock.ts';
import { type AfterFlush, channelOf, FLUSH, HELLO, RECONNECT, type Settings, type WatchdogData } from '../messages.ts';
import { Port, type Topic } from '../port.ts';
import { FLAG, type SharedState } from '../shared-state.ts';
import { guarded } from '../warn.ts';
import { processInfo } from './process-info.ts';

const REPLY_TIMEOUT_MS = 2000;
const WORKER_ATTACH_TIMEOUT_MS = 250;
const FLUSH_TIMEOUT_MS = 3000;
const MAX_UNSENT = 100;

/** A watched thread's connection to the watchdog thread, which the first thread to be monitored also starts. */
export class WatchdogConnection {
  readonly port: Port;
  readonly ownsWatchdog: boolean;
  /** Why there is no watchdog, once there is none. */
  lostBecause: string | null = null;
  /** The watchdog's inspector session must be gone before the process ends, and comes back if it lives on. */
  session: 'connecting' | 'connected' | 'dropped' | 'ended' = 'connecting';
  readonly #settings: Settings;
  readonly #state: SharedState;
  /** A channel drops what is posted before the other end opens it. */
  #unsent: (() => void)[] | null = [];
  #worker: Worker | undefined;

  constructor(settings: Settings, state: SharedState, ownsWatchdog: boolean) {
    this.#settings = settings;
    this.#state = state;
    this.ownsWatchdog = ownsWatchdog;
    this.port = new Port(channelOf(settings, threadId));
    try {
      if (ownsWatchdog) this.#startWatchdog();
      else this.#joinWatchdog();
    } catch (error) {
      this.lostBecause = messageOf(error);
    }
    // A profile has to be open before the application's code runs.
    this.waitFor(FLAG.attached, ownsWatchdog ? REPLY_TIMEOUT_MS : WORKER_ATTACH_TIMEOUT_MS);
  }

  get isConnected(): boolean {
    return this.session === 'connected' && this.lostBecause === null;
  }

  send<Payload>(topic: Topic<Payload>, payload: Payload): void {
    if (this.lostBecause !== null) return;
    if (!this.#unsent) this.port.send(topic, payload);
    else if (this.#unsent.length < MAX_UNSENT) this.#unsent.push(() => this.port.send(topic, payload));
  }

  onBeat(): void {
    if (this.session === 'dropped') {
      this.session = 'connecting';
      this.send(RECONNECT, undefined);
    } else {
      this.#noticeAttachment();
    }
  }

  /** Blocks until the watchdog raises `flag`, answering its questions meanwhile. */
  waitFor(flag: number, timeoutMs = REPLY_TIMEOUT_MS): void {
    const deadline = now() + timeoutMs;
    for (let raised = this.lostBecause !== null; !raised && now() < deadline; ) {
      raised = Atomics.wait(this.#state.flags, flag, 0, 2) !== 'timed-out';
      this.#noticeAttachment();
      this.port.drain();
    }
  }

  /** Has the watchdog finish what it is doing for this thread. */
  flush(next: AfterFlush, mustWait: boolean): void {
    Atomics.store(this.#state.flags, FLAG.flushed, 0);
    this.send(FLUSH, next);
    if (mustWait) this.waitFor(FLAG.flushed, FLUSH_TIMEOUT_MS);
    if (next !== 'continue') this.session = next === 'end' ? 'ended' : 'dropped';
  }

  close(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
    this.port.close();
  }

  #noticeAttachment(): void {
    if (this.session !== 'connecting' || Atomics.load(this.#state.flags, FLAG.attached) === 0) return;
    this.session = 'connected';
    for (const send of this.#unsent ?? []) send();
    this.#unsent = null;
  }

  #startWatchdog(): void {
    const workerData: WatchdogData = {
      settings: this.#settings,
      process: processInfo(),
      owner: { threadId, buffer: this.#state.buffer },
      poolSizeSetting: process.env.UV_THREADPOOL_SIZE,
    };
    // Its own `stdout` and `stderr` keep Node from opening the host's streams to pipe them.
    this.#worker = new Worker(watchdogScript, {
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
    this.#worker.on('error', (error) => (reason = messageOf(error)));
    this.#worker.on(
      'exit',
      guarded(() => this.#worker && (this.lostBecause = reason)),
    );
    this.#worker.unref();
  }

  #joinWatchdog(): void {
    const lobby = new Port(this.#settings.channel);
    lobby.send(HELLO, { threadId, buffer: this.#state.buffer });
    lobby.close();
  }
}
