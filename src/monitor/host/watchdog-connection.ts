import watchdogScript from 'embed:../watchdog/main.ts';
import { threadId, Worker, type WorkerOptions } from 'node:worker_threads';
import { messageOf } from '../../model/errors.ts';
import { now } from '../clock.ts';
import { type AfterFlush, channelOf, FLUSH, HELLO, RECONNECT, type Settings, type WatchdogData } from '../messages.ts';
import { TopicPort, type Topic } from '../port.ts';
import { FLAG, type SharedState } from '../shared-state.ts';
import { guarded, warn } from '../warn.ts';
import { processInfo } from './process-info.ts';
import { unsupportedRuntime } from '../runtime.ts';
import { wrapMethod } from './wrap-method.ts';

const REPLY_TIMEOUT_MS = 2000;
const WORKER_ATTACH_TIMEOUT_MS = 250;
/** Reading a large source map can take seconds. Production must not put off its exit for that. */
const FLUSH_TIMEOUT_MS = { production: 3000, run: 30_000 };
const MAX_UNSENT = 100;
const MAX_RESTARTS = 3;

/** Node announces each worker with a `worker` event on `process`, from a tick. This one is none of the host's business. */
function unannouncedWorker(options: WorkerOptions): Worker {
  const isAnnouncement = (tick: unknown) => String(tick).includes(".emit('worker'");
  const restore = wrapMethod(process, 'nextTick', (call, [tick]) => isAnnouncement(tick) || call());
  try {
    return new Worker(watchdogScript, options);
  } finally {
    restore();
  }
}

/** A watched thread's connection to the watchdog thread, which the first thread to be monitored also starts. */
export class WatchdogConnection {
  readonly port: TopicPort;
  readonly ownsWatchdog: boolean;
  /** Why there is no watchdog, once there is none. */
  lostBecause: string | null = null;
  /** The watchdog's inspector session must be gone before the process ends, and comes back if it lives on. */
  session: 'connecting' | 'connected' | 'dropped' | 'ended' = 'connecting';
  readonly #settings: Settings;
  readonly #state: SharedState;
  /** A channel drops what is posted before the other end opens it. */
  #unsent: (() => void)[] | null = [];
  readonly #onRestart: () => void;
  #worker: Worker | undefined;
  #restartsSeen: number;
  #deaths = 0;

  constructor(settings: Settings, state: SharedState, ownsWatchdog: boolean, onRestart: () => void) {
    this.#onRestart = onRestart;
    this.#restartsSeen = Atomics.load(settings.restarts, 0);
    this.#settings = settings;
    this.#state = state;
    this.ownsWatchdog = ownsWatchdog;
    this.port = new TopicPort(channelOf(settings, threadId));
    this.#connect();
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
    if (this.#restartsSeen !== Atomics.load(this.#settings.restarts, 0)) {
      this.#restart();
    } else if (this.session === 'dropped') {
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
    if (mustWait) this.waitFor(FLAG.flushed, FLUSH_TIMEOUT_MS[this.#settings.underRun ? 'run' : 'production']);
    if (next !== 'continue') this.session = next === 'end' ? 'ended' : 'dropped';
  }

  close(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
    this.port.close();
  }

  #connect(): void {
    try {
      if (unsupportedRuntime()) this.lostBecause = 'it needs Node';
      else if (this.ownsWatchdog) this.#startWatchdog();
      else this.#joinWatchdog();
    } catch (error) {
      this.lostBecause = messageOf(error);
    }
  }

  #restart(): void {
    this.#restartsSeen = Atomics.load(this.#settings.restarts, 0);
    this.session = 'connecting';
    this.#unsent = [];
    Atomics.store(this.#state.flags, FLAG.attached, 0);
    Atomics.store(this.#state.flags, FLAG.profilesDropped, 1);
    Atomics.store(this.#state.flags, FLAG.stallSamplers, 0);
    this.#connect();
    this.#onRestart();
  }

  #watchdogEnded(reason: string): void {
    const mayRestart = ++this.#deaths <= MAX_RESTARTS;
    const next = mayRestart ? 'It is starting again.' : 'Stalls are still timed, but name no line.';
    warn('LOOPSCOPE_WATCHDOG_ENDED', `The watchdog thread ended (${reason}). ${next} Please report it.`);
    if (mayRestart) this.#restart();
    else this.lostBecause = reason;
  }

  #noticeAttachment(): void {
    if (this.session !== 'connecting' || Atomics.load(this.#state.flags, FLAG.attached) === 0) return;
    this.session = 'connected';
    // Workers can join a new watchdog only once it is there to hear them.
    if (this.#deaths > this.#restartsSeen) this.#restartsSeen = Atomics.store(this.#settings.restarts, 0, this.#deaths);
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
    this.#worker = unannouncedWorker({
      name: 'loopscope',
      eval: true,
      execArgv: [],
      env: {},
      stdout: true,
      stderr: true,
      workerData,
      resourceLimits: { maxYoungGenerationSizeMb: 1, maxOldGenerationSizeMb: 768 },
    });
    // Once either has data, as after a warning of Node's, it would hold the host open.
    this.#worker.stdout.destroy();
    this.#worker.stderr.destroy();
    let reason = 'it was stopped';
    this.#worker.on('error', (error) => (reason = messageOf(error)));
    this.#worker.on(
      'exit',
      guarded(() => this.#worker && this.#watchdogEnded(reason)),
    );
    this.#worker.unref();
  }

  #joinWatchdog(): void {
    const lobby = new TopicPort(this.#settings.channel);
    lobby.send(HELLO, { threadId, buffer: this.#state.buffer });
    lobby.close();
  }
}
