// Workers run for real. The loop waits until they have nothing more to say, then lets what they said enter at a poll.
import type { Handle } from '../loop/handles.ts';
import type { Latency } from '../loop/io.ts';
import type { Loop } from '../loop/loop.ts';
import { forReal, real } from '../node/real.ts';

/** A worker that has slept this long is taken to be waiting for this thread, or for something slow. */
const QUIET_MS = 12;
/** One that works for longer goes on beside the loop, at real speed. */
const MAX_WAIT_MS = 2000;
const HANDOVER_MS = 10;
const CUTS = ['what the thread sent next is here already', 'what the thread sent next comes later'];

export interface RemotePort {
  readonly order: number;
  readonly peer: unknown;
  readonly handle: Handle;
  readonly inbox: { dispatch(): void }[];
  readonly hasHungUp: boolean;
  collect(): void;
  close(): void;
}

export interface OtherThread {
  /** The ports that Node made for it. */
  ports: RemotePort[];
  /** Milliseconds that its loop has slept, or a negative number while that is unknown. */
  idleMs(): number;
  /** Set once it has ended. */
  exit: (() => void) | undefined;
}

type Source = RemotePort | OtherThread;

const codeOf = (source: Source) => ('inbox' in source ? 'a message from another thread' : 'a worker exits');

class OtherThreads {
  readonly ports = new Set<RemotePort>();
  readonly threads = new Set<OtherThread>();
  portCount = 0;
  readonly #loop: Loop;
  readonly #announced = new Set<object>();
  #isExpecting = false;
  #round = 0;
  #busyUntil: Latency = { minMs: 0, maxMs: 0 };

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
  arrived(source: Source): void {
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
    const cost = this.threads.size > 0 ? this.#costAfterEarlierWork(ms) : undefined;
    for (const port of this.ports) if (!port.peer) this.#announce(port, cost);
    for (const thread of this.threads) this.#announce(thread, cost);
    for (const { handle, peer } of this.ports) handle.outside = this.threads.size > 0 && !peer ? 'paced' : undefined;
  }

  /** It allows for a much faster machine and a slower one. A thread that is still starting answers no sooner. */
  #costAfterEarlierWork(ms: number): Latency {
    const { now } = this.#loop.clock;
    const { minMs, maxMs } = this.#busyUntil;
    this.#busyUntil = { minMs: Math.max(minMs, now) + Math.floor(ms / 16), maxMs: Math.max(maxMs, now) + 2 * ms };
    return { minMs: this.#busyUntil.minMs - now, maxMs: this.#busyUntil.maxMs - now + HANDOVER_MS };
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

  #ownerOf(port: RemotePort): OtherThread | undefined {
    return [...this.threads].find(({ ports }) => ports.includes(port));
  }

  /** A worker's exit comes after all that it sent, and closes its own ports. */
  #hasNews(source: Source): boolean {
    if ('inbox' in source) return source.inbox.length > 0 || (source.hasHungUp && !this.#ownerOf(source));
    return source.exit !== undefined && source.ports.every(({ inbox }) => inbox.length === 0);
  }

  #announce(source: Source, cost: Latency | undefined): void {
    if (!this.#hasNews(source) || this.#announced.has(source) || this.#loop.hasStopped) return;
    this.#announced.add(source);
    this.#loop.ready({ stream: source, code: codeOf(source), io: 'worker', cost, run: () => this.#deliver(source) });
  }

  #deliver(source: Source): void {
    this.#announced.delete(source);
    if (!('inbox' in source)) {
      this.threads.delete(source);
      for (const port of source.ports) port.close();
      return source.exit?.();
    }
    const message = source.inbox.shift();
    if (!message) return source.hasHungUp ? source.close() : undefined;
    const next = [source, this.#ownerOf(source)].find((each) => each && this.#hasNews(each));
    if (next && this.#loop.chooseChunk(CUTS) === 0) {
      this.#announced.add(next);
      this.#loop.follow(codeOf(next), () => this.#deliver(next));
    } else if (next) {
      this.#announce(next, { minMs: 0, maxMs: HANDOVER_MS });
    }
    message.dispatch();
  }
}

export const otherThreads = (loop: Loop): OtherThreads => new OtherThreads(loop);
