import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Server } from 'node:net';
import { SHED_CHANNEL } from '../../model/channels.ts';
import { now } from '../clock.ts';
import { SERVING, type SharedState, SLOT } from '../shared-state.ts';
import { guarded } from '../warn.ts';
import { clusterWorkersListening, conventionalPort, isSideServer, mayServe, meansToServe } from './server-signs.ts';
import { activeHandles } from './active-handles.ts';

const LISTENING_CHANNEL = 'tracing:net.server.listen:asyncEnd';
const CONNECTION_CHANNEL = 'net.server.socket';
/** A process with no server is taken for a worker after this long, or after the longer time if it has loaded HTTP. */
const WORKER_AFTER_MS = 5000;
const PATIENCE_MS = 30_000;
/** A server that closes sooner, with no connection, was only looking for a free port. */
const TRIAL_MS = 1000;
const SIGNS_EVERY_MS = 250;

type State = (typeof SERVING)[number];
type Listener = { port: number | undefined; since: number; isReal: boolean; isClosed: boolean };

/** Tells the status server whether the application is ready for work, and how many requests it has shed. */
export class Serving {
  readonly #state: SharedState;
  /** From `listen` until the last connection has ended. */
  readonly #servers = new Map<Server, Listener>();
  #requiredPorts: readonly number[] | undefined;
  #firstBeatAt: number | undefined;
  #hasServed = false;
  /** Whether a server has been seen where the conventions expect one. */
  #conventionsHold = false;
  #draining = false;
  /** Once set, the process is never taken for a worker. */
  #isServer = false;
  #withoutServer: { state: State; checkedAt: number } = { state: 'starting', checkedAt: 0 };

  constructor(state: SharedState) {
    this.#state = state;
    subscribe(LISTENING_CHANNEL, this.#onListening);
    subscribe(CONNECTION_CHANNEL, this.#onConnection);
    subscribe(SHED_CHANNEL, this.#onShed);
    // The application may have begun to listen before it started the monitor.
    const { Server } = process.getBuiltinModule('node:net');
    for (const handle of activeHandles()) if (handle instanceof Server) this.#add(handle);
  }

  /** Readiness then depends on these ports alone. With none, it depends on no server. */
  requirePorts(ports: readonly number[]): void {
    this.#requiredPorts = ports;
    this.#hasServed = false;
    this.#update();
  }

  drain(): void {
    this.#draining = true;
    this.#update();
  }

  /** A server announces nothing when `close` is called, so each beat looks. */
  beat(): void {
    this.#firstBeatAt ??= now();
    this.#update();
  }

  stop(): void {
    unsubscribe(LISTENING_CHANNEL, this.#onListening);
    unsubscribe(CONNECTION_CHANNEL, this.#onConnection);
    unsubscribe(SHED_CHANNEL, this.#onShed);
  }

  #update(): void {
    const at = now();
    for (const [server, listener] of this.#servers) {
      listener.isReal ||= server.listening && at - listener.since > TRIAL_MS;
      // A cluster's primary also opens servers only to take their handles.
      if (listener.isClosed || !(listener.isReal || server.listening)) this.#servers.delete(server);
    }
    this.#state.slots[SLOT.serving] = SERVING.indexOf(this.#draining ? 'draining' : this.#decide(at));
  }

  #decide(at: number): State {
    if (this.#requiredPorts?.length === 0) return this.#firstBeatAt === undefined ? 'starting' : 'working';
    const runningMs = at - (this.#firstBeatAt ?? at);
    const servers = this.#applicationServers(runningMs);
    if (servers.length > 0) {
      this.#hasServed ||= servers.some(([, { isReal }]) => isReal);
      return servers.every(([server]) => server.listening) ? 'listening' : 'closing';
    }
    if (this.#hasServed) return 'closing';
    return this.#firstBeatAt === undefined ? 'starting' : this.#decideWithoutServer(at, runningMs);
  }

  /** The servers that readiness depends on, or none while one that is expected is missing. */
  #applicationServers(runningMs: number): [Server, Listener][] {
    const all = [...this.#servers];
    const on = (wanted: number) => all.filter(([, { port }]) => port === wanted);
    if (this.#requiredPorts) {
      const found = this.#requiredPorts.map(on);
      return found.every((servers) => servers.length > 0) ? found.flat() : [];
    }
    const port = all.length > 0 ? conventionalPort() : undefined;
    const likely = port ? on(port) : all.filter(([server, listener]) => !isSideServer(server, listener.port));
    // The conventions are only a guess, so they never keep a process that listens unready for good.
    this.#conventionsHold ||= likely.some(([, { isReal }]) => isReal);
    return likely.length > 0 || this.#conventionsHold || runningMs < PATIENCE_MS ? likely : all;
  }

  #decideWithoutServer(at: number, runningMs: number): State {
    if (at - this.#withoutServer.checkedAt >= SIGNS_EVERY_MS) {
      this.#withoutServer = { state: this.#readSigns(runningMs), checkedAt: at };
    }
    return this.#withoutServer.state;
  }

  #readSigns(runningMs: number): State {
    const workers = clusterWorkersListening();
    this.#isServer ||= workers.includes(true) || this.#requiredPorts !== undefined;
    if (this.#isServer) return workers.includes(true) ? 'listening' : 'starting';
    const isWorking = this.#withoutServer.state === 'working';
    if (isWorking && runningMs >= PATIENCE_MS) return 'working';

    const canServe = mayServe() || this.#servers.size > 0 || workers.length > 0;
    if (!canServe) return runningMs < WORKER_AFTER_MS ? 'undecided' : 'working';
    if (!isWorking && runningMs < PATIENCE_MS) return 'starting';
    // A slow start may load its framework late, whereas a worker that makes its first HTTP call stays ready.
    this.#isServer = meansToServe();
    return this.#isServer ? 'starting' : 'working';
  }

  #add(server: Server): void {
    const address = server.address();
    const port = typeof address === 'object' ? address?.port : undefined;
    const listener = { port, since: now(), isReal: false, isClosed: false };
    server.once('close', () => (listener.isClosed = true));
    this.#servers.set(server, listener);
    this.#update();
  }

  readonly #onListening = guarded((message: unknown) => this.#add((message as { server: Server }).server));

  readonly #onConnection = guarded((message: unknown) => {
    const listener = this.#servers.get((message as { socket: { server: Server } }).socket.server);
    if (!listener || listener.isReal) return;
    listener.isReal = true;
    this.#update();
  });

  readonly #onShed = (): void => {
    this.#state.slots[SLOT.shed] = this.#state.get(SLOT.shed) + 1;
  };
}
