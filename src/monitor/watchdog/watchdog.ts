import type { Finding } from '../../model/finding.ts';
import { Scripts } from '../../source/scripts.ts';
import { openChannel } from '../channel.ts';
import { channelOf, type Hello, type ToWatchdog, type WatchdogData } from '../messages.ts';
import { Outlet } from '../output/outlet.ts';
import { countStall } from '../output/records.ts';
import { type Beat, FLAG, SharedState } from '../shared-state.ts';
import { guarded, warnOfFault } from '../warn.ts';
import { HostLine } from './host-line.ts';
import { Inspector } from './inspector.ts';
import { PoolWatch } from './pool-watch.ts';
import { ProcessClock } from './process-clock.ts';
import { StatusServices } from './status/services.ts';
import { type Surroundings, WatchedThread } from './watched-thread.ts';

const LONGEST_TICK_MS = 50;
const REPEATS_MS = 10_000;

/** Hears every beat and every finding, before any cap. */
export type Observer = {
  beat(beat: Beat, thread: WatchedThread): void;
  finding(finding: Finding, thread: WatchedThread): void;
};

/** The one thread that watches all the others of a process. */
export class Watchdog {
  readonly threads = new Map<number, WatchedThread>();
  /** The thread that started it, as a rule the main one. */
  readonly owner: WatchedThread;
  readonly observers = new Set<Observer>();
  readonly #data: WatchdogData;
  readonly #around: Surroundings;
  readonly #outlets = new Map<string, Outlet>();
  readonly #pool: PoolWatch;
  readonly #status: StatusServices;
  readonly #ticker: NodeJS.Timeout;
  #inspector: Inspector | undefined;
  #windowMs: number | null = null;

  constructor(data: WatchdogData) {
    this.#data = data;
    const clock = new ProcessClock(Math.min(LONGEST_TICK_MS, data.settings.samplingMs * 2.5));
    this.#around = {
      settings: data.settings,
      launcher: data.process.launcher,
      clock,
      scripts: new Scripts(),
      windowMs: () => this.#windowMs,
      onFinding: (finding, thread) => {
        countStall(thread.state, finding);
        for (const observer of this.observers) observer.finding(finding, thread);
        for (const outlet of this.#outlets.values()) outlet.finding(finding);
      },
      onWindow: (window) => {
        for (const outlet of this.#outlets.values()) outlet.record(window);
        // A signal can end the process with no warning, so counts go out as often as windows do.
        this.#flushRepeats();
      },
      onBeat: (beat, thread) => {
        for (const observer of this.observers) observer.beat(beat, thread);
      },
    };
    this.#connect();
    this.owner = this.#watch(data.owner);
    this.#pool = new PoolWatch(this.threads, this.owner, this.#around, data.poolSizeSetting);
    this.#status = new StatusServices(this.owner.state, data.process);
    this.observers.add(this.#status);
    openChannel(
      data.settings.channel,
      guarded((hello: Hello) => void this.#watch(hello)),
    );
    this.#ticker = setInterval(
      guarded(() => this.#tick(clock.tick())),
      clock.tickMs,
    );
    setInterval(
      guarded(() => this.#flushRepeats()),
      REPEATS_MS,
    );
  }

  #connect(): void {
    if (this.#data.settings.noSampler) return;
    this.#inspector = new Inspector();
    this.#inspector.onWorkerGone((threadId) => {
      const thread = this.threads.get(threadId);
      thread?.host.drain();
      thread?.detach();
      if (thread) this.#flush(thread, 'end').catch(warnOfFault);
    });
  }

  #watch({ threadId, buffer }: Hello): WatchedThread {
    const host = new HostLine(channelOf(this.#data.settings, threadId), (message) => this.#receive(message, thread));
    const thread: WatchedThread = new WatchedThread(threadId, new SharedState(buffer), host, this.#around);
    this.threads.set(threadId, thread);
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
    for (const thread of this.threads.values()) thread.tick(at);
    this.#pool.tick(at);
    this.#status.tick();
  }

  #flushRepeats(): void {
    for (const outlet of this.#outlets.values()) outlet.flushRepeats();
  }

  #receive(message: Exclude<ToWatchdog, { type: 'answer' }>, thread: WatchedThread): void {
    switch (message.type) {
      case 'subscribe': {
        const { subscription } = message;
        const deliver = (finding: Finding) =>
          thread.host.send({ type: 'finding', subscription: subscription.id, finding });
        this.#outlets.set(subscription.id, new Outlet(subscription, this.#data.process, deliver));
        if (subscription.file) thread.state.signal(FLAG.flushed);
        this.#data.settings.follow ||= subscription.follow;
        return this.#subscriptionsChanged();
      }
      case 'unsubscribe':
        return this.#unsubscribe(message.id);
      case 'stall':
        return thread.stalled(message.stall);
      case 'flush':
        return void this.#flush(thread, message.next).catch(warnOfFault);
      case 'reconnect':
        if (!this.#inspector) this.#connect();
        return void this.#attach(thread).catch(warnOfFault);
    }
  }

  #unsubscribe(id: string): void {
    this.#outlets.get(id)?.close();
    this.#outlets.delete(id);
    this.#subscriptionsChanged();
  }

  #subscriptionsChanged(): void {
    const lengths = [...this.#outlets.values()].flatMap(({ subscription }) =>
      subscription.file ? subscription.windowMs : [],
    );
    this.#windowMs = lengths.length > 0 ? Math.min(...lengths) : null;
    this.#status.serve([...this.#outlets.values()].map(({ subscription }) => subscription)).catch(warnOfFault);
  }

  async #flush(thread: WatchedThread, next: 'continue' | 'disconnect' | 'end'): Promise<void> {
    const isOwner = thread === this.owner;
    try {
      await thread.settle();
      if (isOwner) {
        await this.#pool.settle(next === 'end');
        for (const other of this.threads.values()) other.closeWindow();
      }
      this.#flushRepeats();
    } finally {
      if (isOwner && next !== 'continue') {
        this.#inspector?.disconnect();
        this.#inspector = undefined;
        for (const other of this.threads.values()) other.detach();
        if (next === 'disconnect') Atomics.store(thread.state.flags, FLAG.attached, 0);
      }
      if (next === 'end' && this.threads.delete(thread.threadId)) thread.host.close();
      if (!isOwner && next === 'end') {
        // A worker can end without stopping its monitors.
        for (const id of this.#outlets.keys()) if (id.startsWith(`${thread.threadId}:`)) this.#unsubscribe(id);
      }
      if (isOwner && next === 'end') {
        clearInterval(this.#ticker);
        this.#status.serve([]).catch(warnOfFault);
      }
      thread.state.signal(FLAG.flushed);
    }
  }
}
