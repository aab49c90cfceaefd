// Vitest 2 to 5. Its workers publish the task at hand, and its own `runTest` makes each attempt, so that fixtures,
// soft assertions and snapshots behave as they always do.
import { isContext, runInContext } from 'node:vm';
import { vitestVariable } from '../../../sim/node/test-runners.ts';
import type { TestIdentity } from '../../events.ts';
import type { SuiteAgent } from '../agent.ts';
import type { Attempt } from '../runnable.ts';

type Result = { state: string; errors?: unknown[]; pending?: boolean };
interface Task {
  id: string;
  type: string;
  name: string;
  mode: string;
  concurrent?: boolean;
  result?: Result;
  tasks?: Task[];
  retry?: unknown;
  repeats?: number;
  context?: { skip: object; _local?: boolean; expect: { setState(state: object): void } };
}
type File = Task & { filepath: string; projectName?: string };
type Update = (packs: [id: string][], events?: [id: string][]) => Promise<void> | undefined;
type Runner = { onBeforeRunTask?: (test: Task) => unknown; onTaskUpdate?: Update };
type RunTest = (test: Task, runner: Runner) => Promise<void>;
type WorkerState = { current?: Task; config: { snapshotOptions: { snapshotEnvironment?: object } } };

/** Ends the id of a test while an attempt runs, so that the reporters can be kept from hearing of it. */
const ATTEMPT = '#attempt';
const isHeard = ([id]: [string]) => !id.endsWith(ATTEMPT);

const takenOver = new WeakMap<Runner, Map<Task, TestIdentity>>();

function attemptOf(test: Task, run: () => Promise<void>): Attempt {
  let running: Promise<void> | undefined;
  return {
    async run() {
      Object.assign(test, { mode: 'run', result: undefined });
      if (test.context?._local)
        test.context.expect.setState({
          assertionCalls: 0,
          expectedAssertionsNumber: null,
          isExpectingAssertions: false,
        });
      await (running = run());
      if (test.result?.state !== 'pass') throw test.result?.errors?.[0] ?? new Error('The test skipped itself.');
    },
    // Vitest's own timeout, on virtual time, brings a stuck test to its hooks.
    tearDown: async () => running,
  };
}

/** Gives the table of the tests to take, which lasts as long as the runner. */
function takeOver(agent: SuiteAgent, realm: typeof globalThis, closure: object): Map<Task, TestIdentity> {
  const runner = vitestVariable<Runner>(closure, 'runner');
  if (takenOver.has(runner)) return takenOver.get(runner)!;
  const runTest = vitestVariable<RunTest>(closure, 'runTest');
  const identities = new Map<Task, TestIdentity>();
  const before = runner.onBeforeRunTask?.bind(runner);
  const update = runner.onTaskUpdate?.bind(runner);
  let held: Parameters<Update>[] | undefined;
  takenOver.set(runner, identities);
  runner.onTaskUpdate = (packs, events) => {
    const heard: Parameters<Update> = [packs.filter(isHeard), events?.filter(isHeard)];
    return held ? void held.push(heard) : update?.(...heard);
  };
  runner.onBeforeRunTask = async (test) => {
    const identity = identities.get(test);
    if (!identity || test.id.endsWith(ATTEMPT) || test.mode === 'skip' || test.result?.state === 'fail')
      return before?.(test);
    const { id, mode, retry, repeats } = test;
    held = [];
    Object.assign(test, { id: id + ATTEMPT, retry: 0, repeats: 0 });
    const handling = await agent.take({ identity, realm, attempt: () => attemptOf(test, () => runTest(test, runner)) });
    const { result } = test;
    Object.assign(test, { id, mode, retry, repeats, result: undefined });
    const updates = held ?? [];
    held = undefined;
    for (const heard of updates) await update?.(...heard);
    if (handling.kind === 'real') return before?.(test);
    if (handling.kind === 'failed') {
      const { name, message } = handling.error as Error;
      test.result = { state: 'fail', errors: [{ name, message, stack: '' }] };
    } else {
      // In this mode `runTest` reports the result that is there, and runs nothing.
      Object.assign(test, { mode: 'skip', result: handling.kind === 'passed' ? result : { state: 'skip' } });
    }
    agent.ended(identity, handling.kind, test.result?.errors?.[0]);
  };
  return identities;
}

class FileAdapter {
  readonly #agent: SuiteAgent;
  readonly #file: File;
  readonly #unreported = new Map<Task, TestIdentity>();
  readonly #suites: Task[] = [];

  constructor(agent: SuiteAgent, realm: typeof globalThis, file: File) {
    this.#agent = agent;
    this.#file = file;
    agent.file = agent.relative(file.filepath);
    agent.running();
    this.#collect(file, file.projectName ? [file.projectName] : []);
    const [first] = this.#unreported.keys();
    if (!agent.isVirtual || !first) return;
    try {
      const identities = takeOver(agent, realm, first.context!.skip);
      for (const [test, identity] of this.#unreported) identities.set(test, identity);
    } catch {
      agent.emit({ type: 'trouble', file: agent.file, message: 'This version of Vitest is not supported.', needs: [] });
      if (agent.plan.isRepeat) file.mode = 'skip';
    }
  }

  /** Whether any test within has a task. */
  #collect(task: Task, titles: readonly string[]): boolean {
    if (task.mode === 'skip' || task.mode === 'todo') return false;
    let isWanted: boolean;
    if (task.tasks) {
      this.#suites.push(task);
      isWanted = task.tasks.map((child) => this.#collect(child, [...titles, child.name])).includes(true);
    } else {
      const identity = this.#agent.identify(this.#file.filepath, titles);
      isWanted = this.#agent.taskOf(identity) !== undefined;
      if (isWanted) this.#unreported.set(task, identity);
    }
    if (!this.#agent.isVirtual) return isWanted;
    task.concurrent = false;
    if (!isWanted) task.mode = 'skip';
    return isWanted;
  }

  report(test: Task): void {
    const identity = this.#unreported.get(test);
    const { state, errors } = test.result ?? {};
    if (!identity || test.concurrent || test.id.endsWith(ATTEMPT) || (state !== 'pass' && state !== 'fail')) return;
    this.#unreported.delete(test);
    this.#agent.ended(identity, state === 'pass' ? 'passed' : 'failed', errors?.[0]);
  }

  /** A test that was skipped because a hook failed is left without a result. */
  finish(): void {
    const broken = this.#suites.find((suite) => suite.result?.errors?.length);
    if (broken) this.#agent.setUpFailed(broken.result!.errors![0]);
    for (const [test, identity] of this.#unreported) {
      test.concurrent = false;
      if (test.result?.pending) this.#agent.ended(identity, 'skipped');
      else this.report(test);
    }
    this.#unreported.clear();
  }
}

function watchState(agent: SuiteAgent, realm: typeof globalThis, state: WorkerState): void {
  const seen = new WeakSet<Task>();
  let { current } = state;
  let adapter: FileAdapter | undefined;
  agent.loading();
  Reflect.defineProperty(state, 'current', {
    configurable: true,
    enumerable: true,
    get: () => current,
    set(task: Task | File | undefined) {
      if (current) adapter?.report(current);
      current = task;
      if (task && (!('filepath' in task) || seen.has(task))) return;
      adapter?.finish();
      // A file is first published as it begins to load, and again when its tests are about to run.
      if (!task?.tasks?.length) {
        agent.loading(task?.filepath, realm);
        if (task?.result?.errors) agent.setUpFailed(task.result.errors[0]);
        return;
      }
      seen.add(task);
      const doNothing = async () => {};
      const snapshots = state.config.snapshotOptions.snapshotEnvironment ?? {};
      Object.assign(snapshots, { saveSnapshotFile: doNothing, removeSnapshotFile: doNothing });
      adapter = new FileAdapter(agent, realm, task);
    },
  });
}

export function watchVitest(agent: SuiteAgent): void {
  if (/[\\/]vitest[\\/](vitest\.mjs|dist[\\/]cli\.js)$/.test(agent.script)) {
    agent.launched('Vitest');
    // On a terminal it would wait for changes.
    if (!process.argv.includes('run') && !process.argv.includes('--run')) process.argv.push('--run');
  }
  if (process.env.VITEST !== 'true') return;
  const states = new WeakSet<object>();
  // The worker defines this property and does not assign it, so no setter would hear of it.
  Object.defineProperty = new Proxy(Object.defineProperty, {
    apply(define, _this, args: Parameters<typeof Object.defineProperty>) {
      const state = args[1] === '__vitest_worker__' && (args[2].value as WorkerState);
      if (state && !states.has(state)) {
        states.add(state);
        const target = args[0] as object;
        watchState(
          agent,
          (isContext(target) ? runInContext('globalThis', target) : target) as typeof globalThis,
          state,
        );
      }
      return define(...args);
    },
  });
}
