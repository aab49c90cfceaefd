import { EventEmitter, once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { json } from 'node:stream/consumers';
import WebSocket from 'ws';
import { type HostAndPort, formatAddress } from './sockets.ts';

const CONNECT_TIMEOUT_MS = 5000;
/** A profile, or a script's inline source map. */
const MAX_MESSAGE_BYTES = 512 * 1024 * 1024;

type Message = { id?: number; method?: string; params?: unknown; result?: unknown };

/** The inspector of one thread. It emits the protocol's notifications by name, and `end`. */
export class ThreadSession extends EventEmitter {
  hasEnded = false;
  readonly #send: (text: string) => void;
  readonly #waiting = new Map<number, (result: unknown) => void>();
  #lastId = 0;

  constructor(send: (text: string) => void) {
    super();
    this.#send = send;
  }

  /** Resolves to undefined on an error. A thread inside a native call answers when that returns. */
  post<Result>(method: string, params?: object): Promise<Result | undefined> {
    if (this.hasEnded) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      this.#waiting.set(++this.#lastId, resolve as (result: unknown) => void);
      this.#send(JSON.stringify({ id: this.#lastId, method, params }));
    });
  }

  receive(text: string): void {
    const { id = 0, method, params, result } = JSON.parse(text) as Message;
    if (method) this.emit(method, params);
    this.#waiting.get(id)?.(result);
    this.#waiting.delete(id);
  }

  end(): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    for (const resolve of this.#waiting.values()) resolve(undefined);
    this.emit('end');
  }
}

export type WorkerThread = { threadId: number; title: string; url: string; session: ThreadSession };

/** What lies under a `net.Socket`. A process that is sent one does not read from it, as it would from the socket. */
export type SocketHandle = { close(): void };

/** A connection to one process's debug port. */
export class DebugConnection {
  readonly main: ThreadSession;
  #tcp: Socket | undefined;

  private constructor(socket: WebSocket) {
    socket.on('upgrade', (response) => (this.#tcp = response.socket));
    this.main = new ThreadSession((text) => socket.send(text));
    socket.on('message', (data: Buffer) => this.main.receive(data.toString()));
    socket.on('error', () => this.close()).on('close', () => this.main.end());
  }

  /** Undefined if what listens there is not Node's inspector, or has stopped listening. */
  static async open(address: HostAndPort): Promise<DebugConnection | undefined> {
    try {
      const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
      const request = get({ ...address, path: '/json/list', agent: false, signal }).on('error', () => {});
      const [response] = (await once(request, 'response')) as [IncomingMessage];
      const [{ id, type }] = (await json(response)) as [{ id: string; type: string }];
      if (type !== 'node') return undefined;
      // The answer also has a URL, but only the address that was checked may be used.
      const socket = new WebSocket(`ws://${formatAddress(address)}/${encodeURIComponent(id)}`, {
        handshakeTimeout: CONNECT_TIMEOUT_MS,
        perMessageDeflate: false,
        maxPayload: MAX_MESSAGE_BYTES,
      });
      const connection = new DebugConnection(socket);
      await once(socket, 'open');
      return connection;
    } catch {
      return undefined;
    }
  }

  /** Undefined once the connection has ended. */
  get handle(): SocketHandle | undefined {
    return (this.#tcp as { _handle?: SocketHandle | null } | undefined)?._handle ?? undefined;
  }

  /** Tells of each worker thread, those that start later too. */
  async watchWorkers(found: (worker: WorkerThread) => void): Promise<void> {
    const { main } = this;
    const sessions = new Map<string, ThreadSession>();
    main.on('NodeWorker.attachedToWorker', ({ sessionId, workerInfo: { title, url } }) => {
      const session = new ThreadSession(
        (message) => void main.post('NodeWorker.sendMessageToWorker', { sessionId, message }),
      );
      sessions.set(sessionId, session);
      // `workerId` is a counter of the inspector's own; only the title has the thread id.
      found({ threadId: Number(/\d+/.exec(title)?.[0]), title, url, session });
    });
    main.on('NodeWorker.receivedMessageFromWorker', ({ sessionId, message }) =>
      sessions.get(sessionId)?.receive(message),
    );
    main.on('NodeWorker.detachedFromWorker', ({ sessionId }) => sessions.get(sessionId)?.end());
    main.on('end', () => sessions.forEach((session) => session.end()));
    await main.post('NodeWorker.enable', { waitForDebuggerOnStart: false });
  }

  /**
   * Node can crash if a client hangs up while it is sending, or while it is closing the port itself. So call this only
   * once the target has hung up, or has answered the last command, or is inside a native call.
   */
  close(): void {
    this.main.end();
    // Closing the descriptor alone would not hang up, as the guard has a copy.
    this.#tcp?.destroySoon();
  }
}
