import { openSync, realpathSync, writeSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, relative, resolve, sep } from 'node:path';
import timers from 'node:timers';
import { threadId } from 'node:worker_threads';
import type { Launch, RunnerName, SuiteEvent, TestIdentity } from '../events.ts';
import {
  hashOf,
  ID_SEPARATOR,
  LAUNCH_VARIABLE,
  PLAN_VARIABLE,
  type Plan,
  parseSuiteReplay,
  type Task,
} from '../plan.ts';
import { watchConnections } from './connections.ts';
import { messageOfFailure, type RunnableTest, type Handling, type Timers } from './runnable.ts';
import type { VirtualTests } from './virtual-tests.ts';

/** Tests replace these. */
const { now } = Date;
const { stringify } = JSON;
const write = writeSync;
const open = openSync;

const OWN_PRELOAD = /--require "[^"]*test-preload\.cjs" ?/;

function scriptPath(): string {
  try {
    return realpathSync(process.argv[1] ?? '');
  } catch {
    // `node --test` and `node -e` have no script.
    return '';
  }
}

/** Stands between the plan and the adapter of whichever runner this thread turns out to be part of. */
export class SuiteAgent {
  readonly plan: Plan;
  /** The main script of this process. */
  readonly script = scriptPath();
  /** It was started by a runner's main process. */
  readonly isWorker = Boolean(process.env[LAUNCH_VARIABLE]);
  /** The file whose tests are loading or running, if the runner takes one at a time. */
  file: string | undefined;
  /** The test that the runner has on the real loop. */
  realTest: string | undefined;
  /** Test files have loaded, so whatever runs now is a hook or a test. */
  isRunning = false;
  /** As they were before any test could fake them. Inside a run they are on the virtual loop. */
  readonly timers: Timers;
  readonly #virtual: VirtualTests | undefined;
  readonly #start: Omit<Launch, 'runner'>;
  readonly #source = `${process.pid}-${threadId}-${now()}`;
  readonly #occurrences = new Map<string, number>();
  readonly #tasks = new Map<string, Task>();
  #launchId = process.env[LAUNCH_VARIABLE] ?? '';
  #fd: number | undefined;
  #hasMetReplayedTest = false;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(plan: Plan) {
    const { execPath, execArgv, argv, env } = process;
    this.plan = plan;
    this.#start = { execPath, execArgv: [...execArgv], argv: argv.slice(1), cwd: process.cwd(), env: { ...env } };
    if (!plan.isRepeat) watchConnections((target) => this.#usedConnection(target));
    if (!('all' in plan.tasks) || plan.tasks.all.kind !== 'real') {
      // The bindings have to be in place before the runner and the tests take their own references to timers.
      const virtual = createRequire(import.meta.filename)('./test-virtual.cjs') as {
        VirtualTests: typeof VirtualTests;
      };
      this.#virtual = new virtual.VirtualTests(this);
    }
    this.timers = {
      setTimeout: timers.setTimeout,
      clearTimeout: timers.clearTimeout,
      setImmediate: timers.setImmediate,
    };
  }

  /** Whether any test may be taken from the runner. */
  get isVirtual(): boolean {
    return this.#virtual !== undefined;
  }

  get isUnguarded(): boolean {
    const task = this.#tasks.get(this.realTest ?? '');
    return task?.kind === 'real' && task.isUnguarded === true;
  }

  emit(event: SuiteEvent): void {
    const append = () => {
      this.#fd ??= open(join(this.plan.eventFolder, this.#source), 'a', 0o600);
      write(this.#fd, `${stringify({ ...event, launchId: this.#launchId, source: this.#source, atMs: now() })}\n`);
    };
    if (this.#virtual) this.#virtual.unwatched(append);
    else append();
  }

  /** This process is a runner's main one, unless such a process started it. */
  launched(runner: RunnerName): void {
    if (this.#launchId) return;
    this.#launchId = process.env[LAUNCH_VARIABLE] = this.#source;
    this.emit({ type: 'launch', launch: { runner, ...this.#start } });
  }

  /** Test files are about to load. */
  loading(file?: string, realm?: typeof globalThis): void {
    if (realm) this.#virtual?.install(realm);
    this.file = file && this.relative(file);
    this.isRunning = false;
    if (this.plan.temporaryFolder) process.env.TMPDIR = this.plan.temporaryFolder;
  }

  /** Hooks and tests begin. A runner that one of them starts is no part of this suite. */
  running(env = process.env): void {
    this.isRunning = true;
    for (const each of new Set([env, process.env])) {
      if (!each[PLAN_VARIABLE]) continue;
      delete each[PLAN_VARIABLE];
      delete each[LAUNCH_VARIABLE];
      const nodeOptions = each.NODE_OPTIONS?.replace(OWN_PRELOAD, '').trim();
      if (nodeOptions) each.NODE_OPTIONS = nodeOptions;
      else delete each.NODE_OPTIONS;
    }
  }

  relative(file: string): string {
    return relative(this.plan.root, resolve(this.#start.cwd, file)).replaceAll(sep, '/');
  }

  /** Call once for each test, in the runner's order, which tells tests of one name apart. */
  identify(path: string, titles: readonly string[], within?: string): TestIdentity {
    const file = this.relative(path);
    const name = titles.join(ID_SEPARATOR);
    const key = file + ID_SEPARATOR + name;
    const count = this.#count(key);
    const id = count > 1 ? `${key} #${count}` : key;
    const test = { id: within === undefined ? this.#knownId(id, file) : id, name, file, within };
    const task = within === undefined ? this.#findTask(test) : undefined;
    if (task) this.#tasks.set(test.id, task);
    if (!this.plan.isRepeat) this.emit({ type: 'found', test });
    return test;
  }

  #count(key: string): number {
    this.#occurrences.set(key, (this.#occurrences.get(key) ?? 0) + 1);
    return this.#occurrences.get(key)!;
  }

  /** A test whose name has changed since the first pass is known by its place in the file. */
  #knownId(id: string, file: string): string {
    const known = this.plan.idsByFile?.[file];
    const index = this.#count(file) - 1;
    return known && known[index] !== id && !known.includes(id) ? (known[index] ?? id) : id;
  }

  #findTask({ id, file }: TestIdentity): Task | undefined {
    const { tasks } = this.plan;
    if ('byId' in tasks) return tasks.byId[id];
    if (tasks.all.kind !== 'replay') return tasks.all;
    const { fileHash, idHash, schedule } = parseSuiteReplay(tasks.all.replay);
    if (hashOf(file) !== fileHash || this.#hasMetReplayedTest) return undefined;
    this.#hasMetReplayedTest = hashOf(id) === idHash;
    // The tests before it may set up what it uses.
    return this.#hasMetReplayedTest ? { ...tasks.all, replay: schedule } : { kind: 'once' };
  }

  taskOf({ id }: TestIdentity): Task | undefined {
    return this.#tasks.get(id);
  }

  /** Whether a group of tests that are not known yet may hold one with a task. */
  mayHaveTasks(path: string, titles: readonly string[]): boolean {
    const { tasks } = this.plan;
    const file = this.relative(path);
    const prefix = [file, ...titles, ''].join(ID_SEPARATOR);
    const isWithin = (id: string) => id.startsWith(prefix);
    if ('byId' in tasks) return Object.keys(tasks.byId).some(isWithin) || !this.plan.idsByFile?.[file]?.some(isWithin);
    return tasks.all.kind !== 'replay' || parseSuiteReplay(tasks.all.replay).fileHash === hashOf(file);
  }

  /** Carries out a test's task. Concurrent tests take turns, as a thread has one virtual loop. */
  take(test: RunnableTest): Promise<Handling> {
    const handling = this.#queue.then(async (): Promise<Handling> => {
      const task = this.taskOf(test.identity);
      const taken: Handling = task ? await this.#virtual!.carryOut(test, task) : { kind: 'skipped' };
      this.realTest = taken.kind === 'real' ? test.identity.id : undefined;
      return taken;
    });
    this.#queue = handling;
    return handling;
  }

  ended({ id }: TestIdentity, state: 'passed' | 'failed' | 'skipped', error?: unknown): void {
    if (this.realTest === id) this.realTest = undefined;
    this.emit({ type: 'ended', id, state, message: state === 'failed' ? messageOfFailure(error) : undefined });
  }

  /** A file has failed to load, or a hook that runs once for many tests has failed. */
  setUpFailed(error: unknown, file = this.file): void {
    this.emit({ type: 'trouble', file, message: `Its set-up failed: ${messageOfFailure(error)}`, needs: [] });
  }

  #usedConnection(target: string): void {
    if (!this.#launchId) return;
    this.emit({ type: 'used', need: { permission: 'connections', target }, file: this.file, id: this.realTest });
  }
}
