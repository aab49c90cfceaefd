import type { Finding } from '../../model/finding.ts';
import type { RecordingRecord } from '../../model/recording.ts';
import { Scripts } from '../../source/scripts.ts';
import {
  type AfterFlush,
  channelOf,
  FINDING,
  FLUSH,
  HELLO,
  type Hello,
  type ProcessInfo,
  RECONNECT,
  type Settings,
  SUBSCRIBE,
  type Subscription,
  UNSUBSCRIBE,
  type WatchdogData,
} from '../messages.ts';
import { FindingSink } from '../output/finding-sink.ts';
import { countStall } from '../output/records.ts';
import { StandardStreams } from '../output/streams.ts';
import { TopicPort } from '../port.ts';
import { FLAG, SharedState, SLOT } from '../shared-state.ts';
import { guarded, printThrough, warnOfFault } from '../warn.ts';
import { hostWriter } from './host-writer.ts';
import { WatchdogSession } from './inspector.ts';
import { OwnHeap } from './own-heap.ts';
import { ProcessClock } from './process-clock.ts';
import type { Service, WatchdogContext } from './service.ts';
import { startServices } from './services.ts';
import { StartUp } from './start-up.ts';
import { WatchedThread } from './watched-thread.ts';

const LONGEST_TICK_MS = 50;
const REPEATS_MS = 10_000;
const DISCARD_CONSOLE_MS = 1000;

/** The one thread that watches all the others of a process. */
export class Watchdog implements WatchdogContext {
  readonly settings: Settings;
  readonly process: ProcessInfo;
  readonly poolSizeSetting: string | undefined;
  readonly clock: ProcessClock;
  readonly scripts = new Scripts();
  readonly threads = new Map<number, WatchedThread>();
  readonly owner: WatchedThread;
  readonly services: Service[] = [];
  readonly #sinks = new Map<string, FindingSink>();
  readonly #streams: StandardStreams;
  readonly #startUp = new StartUp(this, (finding, thread) => this.#publish(finding, thread));
  readonly #ticker: NodeJS.Timeout;
  #inspector: WatchdogSession | undefined;
  #windowMs: number | null = null;
  #discardConsoleAt = 0;

  constructor(data: WatchdogData) {
    this.settings = data.settings;
    this.process = data.process;
    this.poolSizeSetting = data.poolSizeSetting;
    this.clock = new ProcessClock(Math.min(LONGEST_TICK_MS, data.settings.samplingMs * 2.5));
    this.#streams = new StandardStreams(
      hostWriter(() => this.owner),
      data.process.errorLog,
    );
    printThrough((line) => this.#streams.push(2, line));
    this.#connect();
    this.owner = this.#watch(data.owner);
    this.services.push(...startServices(this), this.#startUp);
    if (!data.settings.noSampler && !data.settings.underRun) this.services.push(new OwnHeap());
    for (const service of this.services) service.onThread?.(this.owner);
    new TopicPort(data.settings.channel).on(HELLO, (hello) => void this.#watch(hello));
    this.#ticker = setInterval(
      guarded(() => this.#tick(this.clock.tick())),
      this.clock.tickMs,
    );
    setInterval(
      guarded(() => this.#flushRepeats()),
      REPEATS_MS,
    );
  }

  windowMs(): number | null {
    return this.#windowMs;
  }

  report(finding: Finding, thread: WatchedThread): void {
    this.#startUp.report(finding, thread);
  }

  #publish(finding: Finding, thread: WatchedThread): void {
    countStall(thread.state, finding);
    for (const service of this.services) service.onFinding?.(finding, thread);
    for (const sink of this.#sinks.values()) sink.finding(finding);
  }

  record(record: RecordingRecord): void {
    for (const sink of this.#sinks.values()) sink.record(record);
    // A signal can end the process with no warning, so counts go out as often as windows do.
    if (record.type === 'window') this.#flushRepeats();
  }

  #connect(): void {
    if (this.settings.noSampler) return;
    this.#inspector = new WatchdogSession();
    this.#inspector.onWorkerGone((threadId) => {
      const thread = this.threads.get(threadId);
      thread?.port.drain();
      thread?.detach();
      // This also ends any wait for an answer from it.
      thread?.close();
      if (thread) this.#flush(thread, 'end').catch(warnOfFault);
    });
  }

  #watch({ threadId, buffer }: Hello): WatchedThread {
    const port = new TopicPort(channelOf(this.settings, threadId));
    const thread = new WatchedThread(threadId, new SharedState(buffer), port, this);
    this.threads.set(threadId, thread);
    port.on(SUBSCRIBE, (subscription) => this.#subscribe(subscription, thread));
    port.on(UNSUBSCRIBE, (id) => this.#unsubscribe(id));
    port.on(FLUSH, (next) => void this.#flush(thread, next).catch(warnOfFault));
    port.on(RECONNECT, () => {
      if (!this.#inspector) this.#connect();
      this.#attach(thread).catch(warnOfFault);
    });
    for (const service of this.services) service.onThread?.(thread);
    this.#attach(thread).catch(warnOfFault);
    return thread;
  }

  async #attach(thread: WatchedThread): Promise<void> {
    const inspector = this.#inspector;
    if (inspector)
      await thread.attach(thread.threadId === 0 ? inspector.main : await inspector.worker(thread.threadId));
    thread.state.signal(FLAG.attached);
  }

  #tick(at: number): void {
    for (const thread of this.threads.values()) thread.tick();
    for (const service of this.services) service.onTick?.(at);
    void this.#streams.flush();
    if (at < this.#discardConsoleAt || this.owner.state.get(SLOT.debuggerOpen)) return;
    this.#discardConsoleAt = at + DISCARD_CONSOLE_MS;
    this.#inspector?.discardConsoleEntries();
  }

  #flushRepeats(): void {
    for (const sink of this.#sinks.values()) sink.flushRepeats();
  }

  #subscribe(subscription: Subscription, thread: WatchedThread): void {
    const deliver = (finding: Finding) => thread.port.send(FINDING, { subscription: subscription.id, finding });
    this.#sinks.set(subscription.id, new FindingSink(subscription, this.process, this.#streams, deliver));
    if (subscription.file) thread.state.signal(FLAG.flushed);
    this.#subscriptionsChanged();
  }

  #unsubscribe(id: string): void {
    this.#sinks.get(id)?.close();
    this.#sinks.delete(id);
    this.#subscriptionsChanged();
  }

  #subscriptionsChanged(): void {
    const subscriptions = [...this.#sinks.values()].map(({ subscription }) => subscription);
    const lengths = subscriptions.flatMap(({ file, windowMs }) => (file ? windowMs : []));
    this.#windowMs = lengths.length > 0 ? Math.min(...lengths) : null;
    this.settings.follow = subscriptions.some(({ follow }) => follow);
    for (const service of this.services) service.onSubscriptions?.(subscriptions);
  }

  async #flush(thread: WatchedThread, next: AfterFlush): Promise<void> {
    const isOwner = thread === this.owner;
    if (next === 'end') thread.stopWatchingForHangs();
    try {
      await thread.settle();
      for (const service of this.services) await service.onFlush?.(thread, next === 'end');
      if (isOwner) for (const other of this.threads.values()) other.closeWindow();
      this.#flushRepeats();
      if (isOwner) await this.#streams.flush();
    } finally {
      if (isOwner && next !== 'continue') {
        this.#inspector?.disconnect();
        this.#inspector = undefined;
        for (const other of this.threads.values()) other.detach();
        if (next === 'disconnect') Atomics.store(thread.state.flags, FLAG.attached, 0);
      }
      if (!isOwner && next === 'disconnect') this.#inspector?.detachWorker(thread.threadId);
      if (next === 'end' && this.threads.delete(thread.threadId)) thread.close();
      if (!isOwner && next === 'end') {
        // A worker can end without stopping its monitors.
        for (const id of this.#sinks.keys()) if (id.startsWith(`${thread.threadId}:`)) this.#unsubscribe(id);
      }
      if (isOwner && next === 'end') {
        clearInterval(this.#ticker);
        for (const service of this.services) service.onSubscriptions?.([]);
      }
      thread.state.signal(FLAG.flushed);
    }
  }
}
