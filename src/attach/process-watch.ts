import { setTimeout as sleep } from 'node:timers/promises';
import { LoopscopeError } from '../model/errors.ts';
import { packageOf } from '../model/format.ts';
import type { RecordingRecord } from '../model/recording.ts';
import { now } from '../monitor/clock.ts';
import type { Sample } from '../monitor/diagnose/profile.ts';
import { type RawHolder, sitesOf, toHolders } from '../monitor/pending/holders.ts';
import { inspectHolders, listScripts } from '../monitor/pending/inspect-holders.ts';
import { framesOf } from '../monitor/watchdog/watched-thread.ts';
import { pathOf } from '../source/source-map.ts';
import type { AgentOptions } from './agent.ts';
import type { BeatServer } from './beat-server.ts';
import { nativeWaitOf, settlesOnLock } from './native-wait.ts';
import type { NodeProcess } from './node-process.ts';
import { asRecordsOf, headerOf, pendingOf } from './process-records.ts';
import { RemoteAgent } from './remote-agent.ts';
import type { DebugConnection, WorkerThread } from './session.ts';
import { TargetScripts } from './target-scripts.ts';
import { samplesOf, threadRecords } from './thread-records.ts';
import { ThreadWatch } from './thread-watch.ts';
import { within, withinItsTime } from './within.ts';

const TICK_MS = 5;
const WORKERS_STOP_WITHIN_MS = 200;
/** A loop that has not turned once in this long, from when watching began, is stuck. */
const STUCK_AFTER_MS = 500;
/** How long a thread has to answer. One that is inside a native call does so only when that returns. */
const ANSWER_WITHIN_MS = 3000;
/** Listing holders pauses a thread, so it is done only for one that has little to do. */
const IDLE_BELOW_UTILIZATION = 0.05;
/** What the agent's own timers may add to a loop's utilization. */
const AGENTS_SHARE = 0.15;

export type WatchOptions = { durationMs: number; thresholdMs: number };

/** The monitor's watchdog, and the thread of Node's loader hooks. */
const isHelperThread = ({ title, url }: WorkerThread) => title.endsWith('] loopscope') || url.startsWith('node:');

/** A worker whose pool has no task for it sleeps inside a package. */
function isWaitingForTask({ evidence }: ThreadWatch): boolean {
  const sites = evidence.stacks.at(-1)?.sites ?? [];
  const files = sites.map(({ frame }) => frame.url).filter((url) => !url.startsWith('node:'));
  return evidence.threadId !== 0 && files.length > 0 && packageOf(files.at(-1) ?? '') !== null;
}

/** Watches every thread of one process through its debug port. */
export class ProcessWatch {
  readonly #target: NodeProcess;
  readonly #connection: DebugConnection;
  readonly #options: WatchOptions;
  readonly #agentOptions: AgentOptions;
  readonly #beats: BeatServer;
  readonly #threads: ThreadWatch[] = [];
  readonly #workers: WorkerThread[] = [];
  readonly #scripts: TargetScripts;
  #node = '';
  #isExiting = false;
  #hasStopped = false;

  constructor(
    target: NodeProcess,
    connection: DebugConnection,
    options: WatchOptions,
    agentOptions: AgentOptions,
    beats: BeatServer,
  ) {
    this.#beats = beats;
    this.#target = target;
    this.#connection = connection;
    this.#options = options;
    this.#agentOptions = agentOptions;
    this.#scripts = new TargetScripts(target);
  }

  /** Watches until the time is up, the process ends or `stop` is aborted. A stuck thread aborts `stop` itself. */
  async run(stop: AbortController): Promise<RecordingRecord[]> {
    const { main } = this.#connection;
    const startedAt = now();
    // A process that is exiting waits for its debugger to leave.
    main.on('NodeRuntime.waitingForDisconnect', () => (this.#isExiting = true));
    void main.post('NodeRuntime.notifyWhenWaitingForDisconnect', { enabled: true });
    void this.#watchThread(0, new RemoteAgent(main, this.#agentOptions.key));
    void this.#connection.watchWorkers((worker) => this.#addWorker(worker));

    const { evidence } = this.#threads[0] as ThreadWatch;
    const isOver = (at: number) =>
      at > Math.min(evidence.from, startedAt + ANSWER_WITHIN_MS) + this.#options.durationMs;
    while (!(stop.signal.aborted || main.hasEnded || this.#isExiting || isOver(now()))) {
      await sleep(TICK_MS);
      const at = now();
      for (const thread of this.#threads) thread.tick(at);
      if (this.#threads.some((thread) => this.#isStuck(thread, at))) stop.abort();
    }
    return this.#finish(startedAt);
  }

  #addWorker(worker: WorkerThread): void {
    if (this.#hasStopped || isHelperThread(worker)) return;
    this.#workers.push(worker);
    void this.#watchThread(worker.threadId, new RemoteAgent(worker.session, this.#agentOptions.key));
  }

  async #watchThread(threadId: number, agent: RemoteAgent): Promise<void> {
    const thread = new ThreadWatch(this.#target.pid, threadId, agent);
    this.#threads.push(thread);
    const node = await agent.install({
      ...this.#agentOptions,
      ownsPort: this.#agentOptions.ownsPort && threadId === 0,
    });
    this.#node ||= node ?? '';
    // A process that began to exit before we asked to hear of that has no context left, and still waits for us to leave.
    if (!node && threadId === 0) this.#isExiting = true;
    if (node && !this.#hasStopped) await thread.start(this.#beats);
  }

  #isStuck(thread: ThreadWatch, at: number): boolean {
    const main = this.#threads[0] as ThreadWatch;
    // A worker that starts during the watch is only loading its code.
    const wasThere = thread.evidence.from < main.evidence.from + STUCK_AFTER_MS;
    const limitMs = Math.max(STUCK_AFTER_MS, this.#options.thresholdMs + TICK_MS);
    return wasThere && thread.isStuck(at, limitMs) && !isWaitingForTask(thread);
  }

  async #finish(startedAt: number): Promise<RecordingRecord[]> {
    this.#hasStopped = true;
    const { pid } = this.#target;
    const main = this.#threads[0] as ThreadWatch;
    const wait = nativeWaitOf(pid);
    await Promise.all(this.#threads.map((thread) => withinItsTime(this.#target.pid, ANSWER_WITHIN_MS, thread.stop())));
    // A thread that went into a native call before watching could begin has been stalled ever since.
    if (!Number.isFinite(main.evidence.from) && main.evidence.to - startedAt > ANSWER_WITHIN_MS)
      main.evidence.from = startedAt;
    await this.#checkNotPaused(main);

    const records: RecordingRecord[] = [headerOf(this.#target, this.#node, startedAt, this.#options.thresholdMs)];
    const watched = this.#threads.filter(({ evidence }) => evidence.from < evidence.to);
    for (const thread of watched) records.push(...(await this.#recordsOf(thread)));
    const workersStopped = Promise.all(this.#threads.slice(1).map(({ agent }) => agent.call('stop')));
    if (!wait) await within(WORKERS_STOP_WITHIN_MS, workersStopped);
    return asRecordsOf(this.#target, records, wait);
  }

  /** At a breakpoint a thread answers, does not turn, and sleeps on a lock that its code never asked for. */
  async #checkNotPaused({ evidence, hasNeverTurned }: ThreadWatch): Promise<void> {
    const { pid } = this.#target;
    if (this.#agentOptions.ownsPort || !hasNeverTurned || !(await settlesOnLock(pid))) return;
    const site = evidence.stacks.at(-1)?.sites[0];
    const { text, line } = site
      ? this.#scripts.original(site.frame.url, site.line, site.column)
      : { text: null, line: 0 };
    if (text?.line(line).includes('Atomics.wait')) return;
    throw new LoopscopeError(
      'LOOPSCOPE_PAUSED',
      `Process ${pid} is paused in a debugger, or waits for one. Resume it there.`,
    );
  }

  async #recordsOf(thread: ThreadWatch): Promise<RecordingRecord[]> {
    const { evidence, agent } = thread;
    const answers = evidence.profile !== undefined || evidence.stacks.length > 0;
    let listed: ReturnType<typeof listScripts> | undefined;
    const scripts = () => (listed ??= listScripts(agent.session));
    const samples = samplesOf(evidence);
    const idleMs = (evidence.beats.at(-1)?.[1] ?? 0) - (evidence.beats[0]?.[1] ?? 0);
    // The agent's own beat runs in Node's timers, so only the process's own code counts.
    const isWork = ({ path }: Sample) => path.frames.some(({ url }) => url !== '' && !url.startsWith('node:'));
    const busyShare = evidence.profile
      ? samples.filter(isWork).length / Math.max(1, samples.length)
      : 1 - idleMs / (evidence.to - evidence.from) - AGENTS_SHARE;
    const isIdle = idleMs > 0 && busyShare < IDLE_BELOW_UTILIZATION && thread.lateMs(now()) < STUCK_AFTER_MS;
    const holders =
      answers && isIdle && !this.#isExiting
        ? await withinItsTime(
            this.#target.pid,
            ANSWER_WITHIN_MS,
            inspectHolders(agent.session, agent.expressionFor('timerFunction'), scripts),
          )
        : undefined;
    if (answers)
      await withinItsTime(
        this.#target.pid,
        ANSWER_WITHIN_MS,
        this.#loadSourceMaps(thread, samples, holders ?? [], scripts),
      );
    this.#scripts.noteSeen(evidence.stacks.flatMap(({ sites }) => sites));
    const { findings, windows } = threadRecords(evidence, samples, this.#options.thresholdMs, this.#scripts);
    const all = evidence.threadId === 0 && holders ? this.#withWorkers(holders) : holders;
    return [
      ...findings,
      ...windows,
      ...(all ? [pendingOf(this.#target, evidence.threadId, toHolders(all, this.#scripts))] : []),
    ];
  }

  /** Only a worker's message port shows in its parent, so an unreferenced worker looks like any other. */
  #withWorkers(holders: RawHolder[]): RawHolder[] {
    const others = holders.filter(({ kind }) => kind !== 'port');
    const workers = this.#workers.filter(({ session }) => !session.hasEnded);
    if (workers.length === 0 || (others.length > 0 && others.length === holders.length)) return holders;
    const scripts = workers.map(({ url }) => pathOf(url).split('/').at(-1) ?? '');
    const asHolder = (detail: string): RawHolder => {
      const count = scripts.filter((script) => script === detail).length;
      return {
        kind: 'worker',
        detail: /^[^[]*\.\w+$/.test(detail) ? detail : null,
        count,
        openedAt: [],
        callback: null,
      };
    };
    return [...others, ...[...new Set(scripts)].map(asHolder)];
  }

  /** Listing scripts pauses the thread, so it is done only for a file that is plainly not what ran, as under tsx. */
  async #loadSourceMaps(
    { evidence }: ThreadWatch,
    samples: Sample[],
    holders: RawHolder[],
    scripts: () => ReturnType<typeof listScripts>,
  ): Promise<void> {
    const sites = [...evidence.stacks.flatMap((stack) => stack.sites), ...sitesOf(holders)];
    const unverified = this.#scripts.unverified([...framesOf(samples), ...sites.map(({ frame }) => frame)]);
    if (![...unverified.values()].includes(true)) return;
    const maps = new Map([...(await scripts()).values()].map(({ url, sourceMapURL }) => [pathOf(url), sourceMapURL]));
    for (const url of unverified.keys()) this.#scripts.supply(url, maps.get(pathOf(url)) || null);
  }
}
