// jest-circus, the framework of Jest 27 and later. It awaits the environment's handler at each event.
import type { TestIdentity } from '../../events.ts';
import type { SuiteAgent } from '../agent.ts';
import { attemptsOf, type Environment, keepSnapshotFiles, type HookOrTest, type TestFile } from './jest-attempt.ts';

type Hook = { type: string; fn: HookOrTest['fn']; timeout?: number };
type Block = { type: 'describeBlock'; name: string; mode?: string; parent?: Block; hooks: Hook[]; children: Child[] };
type Test = {
  type: 'test';
  name: string;
  mode?: string;
  parent: Block;
  fn: HookOrTest['fn'];
  timeout?: number;
  concurrent?: boolean;
  failing?: boolean;
  errors: unknown[];
};
type Child = Block | Test;
type State = { rootDescribeBlock: Block; testTimeout: number; hasFocusedTests: boolean; testNamePattern?: RegExp };
type Event = { name: string; test: Test; hook: Hook; error?: unknown };

/** Between tests, Jest 30 refuses `require` and the methods of `jest`. */
export type JestRuntime = { enterTestCode?(): void; leaveTestCode?(): void };

const blocksOf = ({ parent }: Child): Block[] => (parent ? [...blocksOf(parent), parent] : []);
const titlesOf = (test: Test): string[] => [...blocksOf(test).slice(1), test].map(({ name }) => name);

function willRun(test: Test, { hasFocusedTests, testNamePattern }: State): boolean {
  if (test.mode === 'todo' || [...blocksOf(test), test].some(({ mode }) => mode === 'skip')) return false;
  if (hasFocusedTests && test.mode !== 'only') return false;
  return testNamePattern?.test(titlesOf(test).join(' ')) ?? true;
}

class CircusAdapter {
  readonly #agent: SuiteAgent;
  readonly #realm: typeof globalThis;
  readonly #runtime: JestRuntime;
  readonly #file: TestFile;
  readonly #identities = new Map<Test, TestIdentity>();
  /** Jest runs no `beforeEach` or `afterEach` for these. */
  readonly #concurrent = new Set<Test>();
  readonly #taken = new Set<Test>();
  #restoreHooks: (() => void) | undefined;

  constructor(agent: SuiteAgent, realm: typeof globalThis, runtime: JestRuntime, file: TestFile) {
    this.#agent = agent;
    this.#realm = realm;
    this.#runtime = runtime;
    this.#file = file;
  }

  handle({ name, test, hook, error }: Event, state: State): Promise<void> | void {
    const agent = this.#agent;
    if (name === 'run_start') {
      agent.running(this.#realm.process.env);
      keepSnapshotFiles(this.#realm);
      this.#collect(state.rootDescribeBlock, state);
    }
    if (name === 'hook_failure' && hook.type.endsWith('All')) agent.setUpFailed(error);
    const identity = this.#identities.get(test);
    if (!identity) return;
    if (name === 'test_start' && agent.isVirtual && test.errors.length === 0 && !this.#taken.has(test))
      return this.#take(test, identity, state);
    if (name === 'test_skip') agent.ended(identity, 'skipped');
    if (name === 'test_done') this.#restoreHooks?.();
  }

  /** Failed snapshots and assertion counts join a test's errors after the environment has heard that it is done. */
  report(test: Test): void {
    const identity = this.#identities.get(test);
    if (identity) this.#agent.ended(identity, test.errors.length > 0 ? 'failed' : 'passed', test.errors.flat()[0]);
  }

  /** Whether any test within has a task. */
  #collect(child: Child, state: State): boolean {
    if (child.type === 'describeBlock') {
      const hasTasks = child.children.map((each) => this.#collect(each, state)).includes(true);
      if (!hasTasks && this.#agent.isVirtual) child.hooks = [];
      return hasTasks;
    }
    if (!willRun(child, state)) return false;
    const identity = this.#agent.identify(this.#file.path, [...this.#file.titles, ...titlesOf(child)]);
    const task = this.#agent.taskOf(identity);
    this.#identities.set(child, identity);
    if (!task) child.mode = 'skip';
    if (child.concurrent && task?.kind !== 'real') {
      this.#concurrent.add(child);
      child.concurrent = false;
    }
    return task !== undefined;
  }

  async #take(test: Test, identity: TestIdentity, { testTimeout }: State): Promise<void> {
    this.#taken.add(test);
    const blocks = blocksOf(test);
    const stepOf = ({ fn, timeout }: Hook | Test): HookOrTest => ({ fn, timeoutMs: timeout || testTimeout });
    const hooksOf = (type: string) => (block: Block) =>
      this.#concurrent.has(test) ? [] : block.hooks.filter((hook) => hook.type === type).map(stepOf);
    const { attempt, reset } = attemptsOf(this.#realm, this.#agent.timers, {
      fullName: titlesOf(test).join(' '),
      before: blocks.flatMap(hooksOf('beforeEach')),
      body: stepOf(test),
      after: blocks.toReversed().flatMap(hooksOf('afterEach')),
      mustFail: test.failing,
    });
    this.#runtime.enterTestCode?.();
    const handling = await this.#agent.take({ identity, realm: this.#realm, attempt });
    this.#runtime.leaveTestCode?.();
    reset(handling.kind === 'passed');
    if (handling.kind === 'skipped') return void (test.mode = 'skip');
    if (handling.kind !== 'real') {
      test.failing = false;
      test.fn = () => (handling.kind === 'failed' ? Promise.reject(handling.error) : undefined);
    }
    if (handling.kind !== 'real' || this.#concurrent.has(test)) this.#hideHooks(blocks);
  }

  #hideHooks(blocks: Block[]): void {
    const hooks = blocks.map((block) => block.hooks);
    for (const block of blocks) block.hooks = [];
    this.#restoreHooks = () => {
      blocks.forEach((block, index) => (block.hooks = hooks[index]!));
      this.#restoreHooks = undefined;
    };
  }
}

export function watchCircus(agent: SuiteAgent, environment: Environment, runtime: JestRuntime, file: TestFile): void {
  const adapter = new CircusAdapter(agent, environment.global, runtime, file);
  const own = environment.handleTestEvent?.bind(environment);
  const done: Test[] = [];
  environment.handleTestEvent = (event: Event, state: State) => {
    if (event.name === 'test_done') done.push(event.test);
    const isSettled = /^(test_start|run_describe_finish|run_finish)$/.test(event.name);
    if (isSettled) for (const test of done.splice(0)) adapter.report(test);
    const result = own?.(event as never, state as never);
    return result ? Promise.resolve(result).then(() => adapter.handle(event, state)) : adapter.handle(event, state);
  };
}
