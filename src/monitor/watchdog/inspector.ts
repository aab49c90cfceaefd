import type { Profiler, Session } from 'node:inspector';
import { threadId as ownThreadId } from 'node:worker_threads';

type Reply = { id?: number; method?: string; params?: unknown; result?: unknown };
type FinishedProfile = { title?: string; profile: Profiler.Profile };

/**
 * The profiler of one thread. Only `Profiler.*` may be sent: evaluating or pausing in a running host corrupts it.
 * A thread answers at its next safe point, which inside a long native call is after that call.
 */
export type ProfilerLine = {
  post(method: `Profiler.${string}`, params?: object): Promise<unknown>;
  onProfileStart: (title: string | undefined) => void;
  onProfile: (finished: FinishedProfile) => void;
};

const DISCARD_CONSOLE = 'Runtime.discardConsoleEntries';
const PROFILE_STARTED = 'Profiler.consoleProfileStarted';
const PROFILE_FINISHED = 'Profiler.consoleProfileFinished';

/** The watchdog's one session, with the main thread and, through it, with workers. */
export class WatchdogSession {
  readonly main: ProfilerLine = {
    post: (method, params) => this.#post(method, params),
    onProfileStart() {},
    onProfile() {},
  };
  readonly #session: Session = new (process.getBuiltinModule('node:inspector').Session)();
  readonly #sessionOfThread = new Map<number, string>();
  readonly #waitingForThread = new Map<number, (sessionId: string) => void>();
  readonly #receivers = new Map<string, (reply: Reply) => void>();
  #watchesWorkers = false;
  #isDiscarding = false;

  constructor() {
    const session = this.#session;
    session.connectToMainThread();
    session.on(PROFILE_STARTED, ({ params }) => this.main.onProfileStart(params.title));
    session.on(PROFILE_FINISHED, ({ params }) => this.main.onProfile(params));
    session.on('NodeWorker.attachedToWorker', ({ params: { sessionId, workerInfo } }) => {
      // `workerId` is a counter of the inspector's own; only the title has the thread id.
      const threadId = Number(/\d+/.exec(workerInfo.title)?.[0]);
      this.#sessionOfThread.set(threadId, sessionId);
      this.#waitingForThread.get(threadId)?.(sessionId);
      this.#waitingForThread.delete(threadId);
    });
    session.on('NodeWorker.receivedMessageFromWorker', ({ params }) =>
      this.#receivers.get(params.sessionId)?.(JSON.parse(params.message)),
    );
  }

  async worker(threadId: number): Promise<ProfilerLine> {
    if (!this.#watchesWorkers) void this.#post('NodeWorker.enable', { waitForDebuggerOnStart: false });
    this.#watchesWorkers = true;
    const sessionId =
      this.#sessionOfThread.get(threadId) ??
      (await new Promise<string>((resolve) => this.#waitingForThread.set(threadId, resolve)));
    const waiting = new Map<number, (result: unknown) => void>();
    let nextId = 0;
    const line: ProfilerLine = {
      onProfileStart() {},
      onProfile() {},
      post: (method, params) =>
        new Promise((resolve) => {
          waiting.set(++nextId, resolve);
          void this.#post('NodeWorker.sendMessageToWorker', {
            sessionId,
            message: JSON.stringify({ id: nextId, method, params }),
          });
        }),
    };
    this.#receivers.set(sessionId, ({ id = 0, method, params, result }) => {
      if (method === PROFILE_STARTED) line.onProfileStart((params as FinishedProfile).title);
      if (method === PROFILE_FINISHED) line.onProfile(params as FinishedProfile);
      waiting.get(id)?.(result);
      waiting.delete(id);
    });
    return line;
  }

  /** `gone` hears of each worker that ends, however it does. */
  onWorkerGone(gone: (threadId: number) => void): void {
    this.#session.on('NodeWorker.detachedFromWorker', ({ params: { sessionId } }) => {
      this.#receivers.delete(sessionId);
      for (const [threadId, known] of this.#sessionOfThread) {
        if (known !== sessionId) continue;
        this.#sessionOfThread.delete(threadId);
        gone(threadId);
      }
    });
  }

  /**
   * Has V8 let go of the arguments of `console` calls that went around the console probe: through a method that was
   * saved earlier, or in a worker that has no monitor. It runs no JavaScript.
   */
  discardConsoleEntries(): void {
    if (this.#isDiscarding) return;
    this.#isDiscarding = true;
    void this.#post(DISCARD_CONSOLE).then(() => (this.#isDiscarding = false));
    const message = JSON.stringify({ id: 0, method: DISCARD_CONSOLE });
    for (const [thread, sessionId] of this.#sessionOfThread)
      if (thread !== ownThreadId) void this.#post('NodeWorker.sendMessageToWorker', { sessionId, message });
  }

  /** The worker then counts as gone, as its session cannot be opened again. */
  detachWorker(threadId: number): void {
    void this.#post('NodeWorker.detach', { sessionId: this.#sessionOfThread.get(threadId) });
  }

  disconnect(): void {
    this.#session.disconnect();
  }

  /** Resolves to undefined on an error, such as a session that has ended. */
  #post(method: string, params?: object): Promise<unknown> {
    return new Promise<unknown>((resolve) =>
      this.#session.post(method, params, (_error, result) => resolve(result)),
    ).catch(() => undefined);
  }
}
