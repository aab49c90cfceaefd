// Workers run for real. The loop waits until they have nothing more to say, then lets what they said enter at a poll.
import { forReal } from '../loop/current.ts';
import type { Handle } from '../loop/handles.ts';
import type { Latency } from '../loop/io.ts';
import type { Loop } from '../loop/loop.ts';
import { real } from '../loop/real.ts';

/** A worker that has slept this long is taken to be waiting for this thread, or for something slow. */
const QUIET_MS = 12;
/** One that works for longer goes on beside the loop, at real speed. */
const MAX_WAIT_MS = 2000;
const HANDOVER_MS = 10;
const CUTS = ['the next message is here already', 'the next message comes later'];

export interface RemotePort {
  readonly order: number;
  readonly peer: unknown;
  readonly handle: Handle;
  readonly inbox: { dispatch(): void }[];
  readonly hasHungUp: boolean;
  collect(): void;
  close(): void;
}

export interface Thread {
  /** The ports that Node made for it. */
  ports: RemotePort[];
  /** Milliseconds that its loop has slept, or a negative number while that is unknown. */
  idleMs(): number;
  /** Set once it has ended. */
  exit: (() => void) | undefined;
}

class OtherThreads {
  readonly ports = new Set<RemotePort>();
  readonly threads = new Set<Thread>();
  portCount = 0;
  readonly #loop: Loop;
  readonly #announced = new Set<object>();
  #isExpecting = false;
  #round = 0;

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  addPort(port: RemotePort): number {
    this.ports.add(port);
    return this.portCount++;
  }

  /** Something has been sent to another thread, or to a port whose other end is unknown. */
  expectAnswers(): void {
    if (this.#isExpecting || this.#loop.hasStopped) return;
    this.#isExpecting = true;
    this.#loop.beforePoll.push(() => forReal(() => this.#gather()));
  }

  /** A message, a hang-up or an exit has come, in real time. */
  arrived(source: RemotePort | Thread): void {
    if (!this.#isExpecting) this.#announce(source, undefined);
  }

  async #gather(): Promise<void> {
    const [from, cpuFrom] = [real.performanceNow(), real.process.cpuUsage()];
    await this.#waitForQuiet();
    this.#isExpecting = false;
    if (this.#loop.hasStopped) return;
    const { user, system } = real.process.cpuUsage(cpuFrom);
    const tookMs = Math.round(Math.min(real.performanceNow() - from, (user + system) / 1000));
    const ms = this.threads.size > 0 ? this.#loop.measured(`threads ${this.#round++}`, tookMs) : 0;
    const cost = this.threads.size > 0 ? { minMs: Math.floor(ms / 16), maxMs: 2 * ms + HANDOVER_MS } : undefined;
    for (const port of this.ports) if (!port.peer) this.#announce(port, cost);
    for (const thread of this.threads) this.#announce(thread, cost);
    for (const { handle, peer } of this.ports) handle.outside = this.threads.size > 0 && !peer ? 'paced' : undefined;
  }

  async #waitForQuiet(): Promise<void> {
    const idleTimes = () => [...this.threads].filter(({ exit }) => !exit).map((thread) => thread.idleMs());
    const pause = (ms: number) => new Promise((resolve) => forReal(() => real.setTimeout(resolve, ms)));
    const giveUpAt = real.performanceNow() + MAX_WAIT_MS;
    for (let isQuiet = false; !isQuiet && real.performanceNow() < giveUpAt && !this.#loop.hasStopped; ) {
      const before = idleTimes();
      if (before.length === 0) break;
      const from = real.performanceNow();
      await pause(QUIET_MS);
      const sleptThroughMs = (real.performanceNow() - from) * 0.9;
      const after = idleTimes();
      isQuiet =
        after.length === before.length &&
        after.every((ms, at) => before[at]! >= 0 && ms - before[at]! >= sleptThroughMs);
    }
    // The real loop has to poll, and then close handles, for what they sent to get here.
    for (let turn = 0; turn < 3; turn++) await new Promise((resolve) => forReal(() => real.setImmediate(resolve)));
  }

  #announce(source: RemotePort | Thread, cost: Latency | undefined): void {
    const hasNews = 'inbox' in source ? source.inbox.length > 0 || source.hasHungUp : source.exit !== undefined;
    if (!hasNews || this.#announced.has(source) || this.#loop.hasStopped) return;
    this.#announced.add(source);
    const label = 'inbox' in source ? 'a message from another thread' : 'a worker exits';
    const run = () => {
      this.#announced.delete(source);
      if ('inbox' in source) this.#deliver(source);
      else this.#end(source);
    };
    this.#loop.ready({ stream: source, label, io: 'worker', cost, run });
  }

  #deliver(port: RemotePort): void {
    const loop = this.#loop;
    const message = port.inbox.shift();
    if (!message) return port.hasHungUp ? port.close() : undefined;
    if (port.inbox.length > 0 && loop.chooseChunk(CUTS) === 0) {
      loop.follow('a message from another thread', () => this.#deliver(port));
    } else {
      this.#announce(port, { minMs: 0, maxMs: HANDOVER_MS });
    }
    message.dispatch();
  }

  /** As Node does, it first delivers what the worker had sent. */
  #end(thread: Thread): void {
    const waiting = thread.ports.find(({ inbox }) => inbox.length > 0);
    if (waiting) {
      this.#loop.follow('a worker exits', () => this.#end(thread));
      return waiting.inbox.shift()!.dispatch();
    }
    this.threads.delete(thread);
    for (const port of thread.ports) port.close();
    thread.exit?.();
  }
}

export const otherThreads = (loop: Loop): OtherThreads => new OtherThreads(loop);
