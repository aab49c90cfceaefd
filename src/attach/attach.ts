import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LoopscopeError } from '../model/errors.ts';
import type { RecordingRecord } from '../model/recording.ts';
import { now } from '../monitor/clock.ts';
import type { AgentOptions } from './agent.ts';
import { askMonitor, monitorSocketOf } from './ask-monitor.ts';
import { BeatServer } from './beat-server.ts';
import {
  checkSameNetwork,
  checkSignalIsSafe,
  debugAddressOf,
  exposed,
  findOpenDebugger,
  OPEN_WITHIN_MS,
  type OpenDebugger,
  portTaken,
  type SignalOutcome,
  signalDebugger,
} from './debug-port.ts';
import { listenersOf } from './event-loops.ts';
import { Guard } from './guard.ts';
import { isSeenIdle, lastingNativeWait, type NativeWait } from './native-wait.ts';
import { clusterWorkersOf, type NodeProcess } from './node-process.ts';
import { descendantsOf, isRunning, statOf } from './proc.ts';
import { headerOf, nativeWaitFinding } from './process-records.ts';
import { ProcessWatch, type WatchOptions } from './process-watch.ts';
import { RemoteAgent } from './remote-agent.ts';
import { isLoopback } from './sockets.ts';
import { withinItsTime } from './within.ts';

const CLOSE_WITHIN_MS = 2000;
const AGENT_OUTLIVES_WATCH_MS = 30_000;

export type AttachOptions = WatchOptions & {
  /** Resolves if these processes may be signalled, and rejects if not. */
  confirm(targets: NodeProcess[]): Promise<void>;
  /** Something that the user should know at once. */
  notify(text: string): void;
};

/** What came of one process. */
export type AttachResult = RecordingRecord[] | LoopscopeError;
type Look = () => Promise<RecordingRecord[]>;

/** One run of `attach`, over one or more processes. */
export class Attachment {
  /** Ends every watch. */
  readonly stop = new AbortController();
  readonly #targets: NodeProcess[];
  readonly #options: AttachOptions;
  readonly #guard = new Guard();
  /** The processes whose debuggers are open, and to which another signal does nothing. */
  readonly #connected = new Set<number>();
  /** Watches begin together, so that one that ends early does not cut the others out. */
  #allOpened = Promise.resolve();
  #beats: BeatServer | undefined;
  readonly #key = `loopscope_${randomUUID().slice(0, 8)}`;

  constructor(targets: NodeProcess[], options: AttachOptions) {
    this.#targets = targets;
    this.#options = options;
  }

  async run(): Promise<AttachResult[]> {
    const looks = await Promise.all(this.#targets.map((target) => this.#lookWithoutSignal(target).catch(asRefusal)));
    const toSignal = this.#targets.filter((_, index) => !looks[index]);
    const refusal = toSignal.length > 0 ? await this.#options.confirm(toSignal).catch(asRefusal) : undefined;
    const outcomes: Promise<AttachResult>[] = [];
    let opened = () => {};
    this.#allOpened = new Promise((resolve) => (opened = resolve));
    try {
      // One at a time, as they would all open the same port.
      for (const [index, target] of this.#targets.entries()) {
        const signal = () => this.#signal(target, target !== toSignal.at(-1)).catch(asRefusal);
        const look = looks[index] ?? refusal ?? (this.stop.signal.aborted ? async () => [] : await signal());
        outcomes.push(look instanceof LoopscopeError ? Promise.resolve(look) : look().catch(asRefusal));
      }
      opened();
      return await Promise.all(outcomes);
    } finally {
      this.#beats?.close();
      await this.#guard.finish();
    }
  }

  /** Undefined if the process has to be signalled, and may be. */
  async #lookWithoutSignal(target: NodeProcess): Promise<Look | undefined> {
    const { pid } = target;
    if (/[Tt]/.test(statOf(pid)?.state ?? '')) {
      const message = `Process ${pid} is stopped, as by Ctrl-Z, SIGSTOP or a native debugger. Continue it with \`kill -CONT ${pid}\`.`;
      throw new LoopscopeError('LOOPSCOPE_PAUSED', message);
    }
    const monitor = monitorSocketOf(target);
    if (monitor) return () => this.#allOpened.then(() => askMonitor(target, monitor, this.#options, this.stop));
    const from = now();
    const wait = await lastingNativeWait(pid, OPEN_WITHIN_MS);
    if (wait) return this.#reportWait(target, wait, from);
    checkSameNetwork(target);
    const open = await findOpenDebugger(target);
    if (open) return () => this.#watch(target, open, false);
    // A primary that waits for events has nothing to do with what its workers do.
    if (clusterWorkersOf(pid).length > 0 && (await isSeenIdle(pid))) return async () => [];
    checkSignalIsSafe(target);
    const taken = portTaken(target);
    if (taken) throw taken;
    return undefined;
  }

  #reportWait(target: NodeProcess, wait: NativeWait, from: number): Look {
    const records = [headerOf(target, '', from, this.#options.thresholdMs), nativeWaitFinding(target, wait, from)];
    const below = new Set(descendantsOf(target.pid).map(({ pid }) => pid));
    // A process that waits for another of the targets is explained by watching that one.
    const waitsForTarget = wait.child !== undefined && this.#targets.some(({ pid }) => below.has(pid));
    return async () => {
      await this.#allOpened;
      if (!waitsForTarget) void sleep(OPEN_WITHIN_MS, undefined, { ref: false }).then(() => this.stop.abort());
      return records;
    };
  }

  async #signal(target: NodeProcess, othersNeedPort: boolean): Promise<Look> {
    const { pid, startTicks } = target;
    // The question may have been on the screen for a long time.
    checkSignalIsSafe(target);
    const taken = portTaken(target);
    if (taken) throw taken;
    if (!clusterWorkersOf(pid).every((worker) => this.#connected.has(worker))) {
      const message = `Process ${pid} is a cluster's primary, which would pass the signal on to a worker whose port attach could not close. Restart it with --require loopscope/register, which attach can ask.`;
      throw new LoopscopeError('LOOPSCOPE_SIGNAL_DISABLED', message);
    }
    const known = listenersOf(pid).map(({ link }) => link);
    await this.#guard.add({ pid, startTicks, key: this.#key, known, ownsPort: true });
    const from = now();
    let outcome = await this.#openDebugger(target, known);
    if (outcome.is === 'opened' && !isLoopback(outcome.listener.local.host)) {
      await this.#close(target, outcome, true);
      throw exposed(pid, outcome.listener.local);
    }
    if (outcome.is === 'opened' && othersNeedPort && debugAddressOf(target).port !== 0) {
      const agent = new RemoteAgent(outcome.connection.main, this.#key);
      void agent.install(this.#agentOptions(target, true));
      await leave(target, outcome, agent.call('releasePort'), true);
      outcome = await this.#openDebugger(target, known);
    }
    switch (outcome.is) {
      case 'opened':
        return () => this.#watch(target, outcome, true);
      case 'already-open':
        await this.#guard.remove(pid);
        return () => this.#watch(target, outcome, false);
      case 'pending':
        this.#tellOfLatePort(pid);
        return this.#reportWait(target, outcome.wait, from);
      case 'refused':
        if (outcome.error.code !== 'LOOPSCOPE_NO_DEBUGGER') await this.#guard.remove(pid);
        throw outcome.error;
    }
  }

  async #openDebugger(target: NodeProcess, known: string[]): Promise<SignalOutcome> {
    const outcome = await signalDebugger(target, known);
    if (outcome.is === 'opened') await this.#guard.share(target.pid, outcome.connection);
    return outcome;
  }

  /** The port of a debugger that was open before stays open, but the connection and the agent need the guard too. */
  async #guardOpenDebugger({ pid, startTicks }: NodeProcess, { connection, listener }: OpenDebugger): Promise<void> {
    const known = listenersOf(pid).flatMap(({ link }) => (link === listener.link ? [] : link));
    await this.#guard.add({ pid, startTicks, key: this.#key, known, ownsPort: false });
    await this.#guard.share(pid, connection);
  }

  #agentOptions(target: NodeProcess, ownsPort: boolean): AgentOptions {
    const lifeMs = this.#options.durationMs + AGENT_OUTLIVES_WATCH_MS;
    return { key: this.#key, lifeMs, ownsPort, hadAnyPort: debugAddressOf(target).port === 0 };
  }

  async #watch(target: NodeProcess, open: OpenDebugger, ownsPort: boolean): Promise<RecordingRecord[]> {
    this.#beats ??= new BeatServer(this.#key);
    const agentOptions = this.#agentOptions(target, ownsPort);
    const watch = new ProcessWatch(target, open.connection, this.#options, agentOptions, this.#beats);
    this.#connected.add(target.pid);
    try {
      if (!ownsPort) await this.#guardOpenDebugger(target, open);
      await this.#allOpened;
      return await watch.run(this.stop);
    } finally {
      await this.#close(target, open, ownsPort);
    }
  }

  async #close(target: NodeProcess, open: OpenDebugger, ownsPort: boolean): Promise<void> {
    const { main } = open.connection;
    // While a session is connected, V8 keeps the arguments of every `console` call.
    if (ownsPort) void main.post('Runtime.discardConsoleEntries');
    void main.post('NodeWorker.disable');
    const last = new RemoteAgent(main, this.#key).stop(ownsPort);
    if (await leave(target, open, last, ownsPort)) await this.#guard.remove(target.pid);
    else this.#tellOfLatePort(target.pid);
  }

  #tellOfLatePort(pid: number): void {
    this.#options.notify(
      `Process ${pid} can act on its debug port only when its native call returns. A small process stays behind to close the port then.`,
    );
  }
}

/** Hangs up after the `last` command, which ends the connection itself if it closes the port. False if that stays open. */
async function leave(
  target: NodeProcess,
  { connection, listener }: OpenDebugger,
  last: Promise<unknown>,
  closesPort: boolean,
): Promise<boolean> {
  await withinItsTime(target.pid, CLOSE_WITHIN_MS, last);
  connection.close();
  const isOpen = () =>
    closesPort && isRunning(target) && listenersOf(target.pid).some(({ link }) => link === listener.link);
  // The connection ends a moment before the port does.
  if (isOpen()) await sleep(50);
  return !isOpen();
}

function asRefusal(error: unknown): LoopscopeError {
  if (error instanceof LoopscopeError) return error;
  throw error;
}
