// node:test. Each attempt is a copy of the test, which runs with the hooks of the original and reports to nobody.
// A test and the subtests that it starts are explored as one.
import { nodeSnapshotManager, nodeTestClasses } from '../../../sim/node/test-runners.ts';
import type { TestIdentity } from '../../events.ts';
import { ID_SEPARATOR } from '../../plan.ts';
import type { SuiteAgent } from '../agent.ts';
import type { Attempt } from '../runnable.ts';

interface Test {
  name: string;
  fn: () => unknown;
  parent: Test | null;
  root: Test;
  subtests: Test[];
  loc?: { file: string };
  timeout: number | null;
  expectedAssertions?: number;
  expectFailure?: unknown;
  only?: boolean;
  skipped: boolean;
  isTodo: boolean;
  passed: boolean;
  error: (Error & { failureType?: string }) | null;
  activeSubtests: number;
  reporter: object;
  hooks: { before: unknown[] };
  harness?: { snapshotManager?: { cache: Map<string, { nameCounts: Map<string, number> }> } };
  run(): Promise<void>;
  postRun(error?: unknown): void;
  report(): void;
  createSubtest(...args: unknown[]): Test;
  createHook(name: string, ...rest: unknown[]): unknown;
  runHook(name: string, args: unknown): Promise<void>;
  getRunArgs(): unknown;
  isClearToSend(): boolean;
}
type TestClass = { new (options: object): Test; prototype: Test };
type Method<Name extends keyof Test> = Extract<Test[Name], (...args: never[]) => unknown>;

const doNothing = () => {};
const PARENT_METHODS = ['addReadySubtest', 'processReadySubtestRange', 'processPendingSubtests'];
const SILENT = new Proxy({}, { get: () => doNothing });

const titlesOf = (test: Test): string[] => (test.parent ? [...titlesOf(test.parent), test.name] : []);
const descendantsOf = (test: Test): Test[] => test.subtests.flatMap((each) => [each, ...descendantsOf(each)]);
const hasFailed = (test: Test) => !test.passed && !test.isTodo;

function errorOf(test: Test): unknown {
  const failed = test.error?.failureType === 'subtestsFailed' && test.subtests.find(hasFailed);
  return failed ? errorOf(failed) : (test.error?.cause ?? test.error);
}

class NodeTestAdapter {
  readonly #agent: SuiteAgent;
  readonly #Test: TestClass;
  readonly #Suite: TestClass;
  readonly #identities = new WeakMap<Test, TestIdentity>();
  /** Copies, and originals that have been taken. */
  readonly #handled = new WeakSet<Test>();
  /** Originals whose hooks are not to run. */
  readonly #stubbedParents = new Map<Test, Set<string>>();
  #hasBegun = false;

  constructor(agent: SuiteAgent) {
    const { Test, Suite } = nodeTestClasses<TestClass>();
    this.#agent = agent;
    this.#Test = Test;
    this.#Suite = Suite;
    this.#wrap('createSubtest', (parent, create, args) => {
      if (args[0] === Test || args[0] === Suite) this.#begin(parent);
      return create();
    });
    this.#wrap('createHook', (parent, create, [name]) => {
      this.#begin(parent);
      // A `before` at the top of a file starts at once.
      if (name === 'before') agent.running();
      return create();
    });
    this.#wrap('runHook', (owner, run, [name]) => this.#runHook(owner, name, run));
    this.#wrap('run', (test, run) => this.#run(test, run));
    this.#wrap('report', (test, report) => (this.#report(test), report()));
  }

  #wrap<Name extends 'createSubtest' | 'createHook' | 'runHook' | 'run' | 'report'>(
    name: Name,
    around: (test: Test, original: () => ReturnType<Method<Name>>, args: Parameters<Method<Name>>) => unknown,
  ): void {
    const original = this.#Test.prototype[name] as (...args: unknown[]) => ReturnType<Method<Name>>;
    function wrapper(this: Test, ...args: Parameters<Method<Name>>): unknown {
      return around(this, () => original.apply(this, args), args);
    }
    Object.assign(this.#Test.prototype, { [name]: wrapper });
  }

  /** With `--test-isolation=none`, one process runs all files. */
  #fileOf(test: Test): string {
    return process.execArgv.includes('--test') ? (test.loc?.file ?? '') : this.#agent.script;
  }

  #begin(test: Test): void {
    if (this.#hasBegun) return;
    this.#hasBegun = true;
    this.#agent.launched('node:test');
    this.#agent.file = this.#agent.relative(this.#fileOf(test));
    const prototype = nodeSnapshotManager<{ prototype: Record<string, unknown> }>()?.prototype;
    if (!prototype) return;
    const createFileAssert = prototype.createFileAssert as ((this: object) => unknown) | undefined;
    prototype.writeSnapshotFiles = doNothing;
    prototype.createFileAssert &&= function (this: { updateSnapshots: boolean }) {
      return this.updateSnapshots ? doNothing : createFileAssert!.call(this);
    };
  }

  #isTest(test: Test): boolean {
    return test.parent !== null && test.constructor === this.#Test;
  }

  /** The outermost test that this one runs within. */
  #outerOf({ parent }: Test): Test | undefined {
    return parent ? (this.#outerOf(parent) ?? (this.#isTest(parent) ? parent : undefined)) : undefined;
  }

  #identify(test: Test, outer = this.#outerOf(test)): TestIdentity {
    if (!this.#identities.has(test)) {
      const within = outer && this.#identify(outer).id;
      this.#identities.set(test, this.#agent.identify(this.#fileOf(outer ?? test), titlesOf(test), within));
    }
    return this.#identities.get(test)!;
  }

  #report(test: Test): void {
    if (test instanceof this.#Suite && test.error?.failureType === 'hookFailed') this.#agent.setUpFailed(errorOf(test));
    if (!this.#isTest(test) || ((test.skipped || test.isTodo) && !this.#identities.has(test))) return;
    const state = test.skipped || test.isTodo ? 'skipped' : test.passed ? 'passed' : 'failed';
    this.#agent.ended(this.#identify(test), state, errorOf(test));
  }

  #runHook(owner: Test, name: string, run: () => Promise<void>): Promise<void> {
    const agent = this.#agent;
    if (this.#stubbedParents.get(owner)?.delete(name)) return Promise.resolve();
    if (!(owner instanceof this.#Suite) || this.#outerOf(owner)) return run();
    agent.running();
    if (!agent.isVirtual) return run();
    // A suite's timeout is for one run of its tests. It starts after this hook.
    if (agent.plan.isRepeat) owner.timeout = null;
    return name.endsWith('Each') || agent.mayHaveTasks(this.#fileOf(owner), titlesOf(owner))
      ? run()
      : Promise.resolve();
  }

  #run(test: Test, run: () => Promise<void>): Promise<void> {
    if (!this.#isTest(test) || test.skipped || test.isTodo || this.#handled.has(test) || this.#outerOf(test))
      return run();
    this.#agent.running();
    const identity = this.#identify(test);
    return this.#agent.isVirtual ? this.#take(test, identity, run) : run();
  }

  async #take(test: Test, identity: TestIdentity, run: () => Promise<void>): Promise<void> {
    const parent = test.parent!;
    // It keeps its place among the parent's running tests, and the parent runs its tests one by one.
    parent.activeSubtests++;
    Object.assign(parent, { concurrency: 1 });
    // These run only once, so they must not do so inside an attempt. If they fail, the runner reports that.
    const isReady = await parent.runHook('before', parent.getRunArgs()).then(
      () => true,
      (error: Error) => this.#agent.setUpFailed(error.cause),
    );
    const resetSnapshots = this.#snapshotReset(test.root);
    let copy: Test | undefined;
    const attempt = (): Attempt => {
      const controller = new AbortController();
      resetSnapshots();
      return this.#attemptOf((copy = this.#copyOf(test, controller.signal)), identity, controller);
    };
    const handling = isReady ? await this.#agent.take({ identity, realm: globalThis, attempt }) : undefined;
    parent.activeSubtests--;
    if (!handling || handling.kind === 'real') return (resetSnapshots(), run());
    if (handling.kind === 'passed')
      for (const each of descendantsOf(copy!)) if (this.#isTest(each)) this.#reportCopied(each, test);
    Object.assign(test, {
      expectedAssertions: undefined,
      expectFailure: undefined,
      skipped: handling.kind === 'skipped',
    });
    test.fn = () => (handling.kind === 'failed' ? Promise.reject(handling.error) : undefined);
    const hidden = new Set(['beforeEach', 'afterEach']);
    this.#stubbedParents.set(parent, hidden);
    // The next test starts from here.
    const postRun = test.postRun.bind(test);
    test.postRun = (error) => (hidden.clear(), postRun(error));
    await run();
  }

  #reportCopied(subtest: Test, original: Test): void {
    if (!subtest.skipped && !subtest.isTodo) this.#agent.ended(this.#identify(subtest, original), 'passed');
  }

  #snapshotReset({ harness }: Test): () => void {
    const files = () => [...(harness?.snapshotManager?.cache.values() ?? [])];
    const counts = new Map(files().map((file) => [file, [...file.nameCounts]]));
    return () => {
      for (const file of files()) file.nameCounts = new Map(counts.get(file));
    };
  }

  #copyOf(test: Test, signal: AbortSignal): Test {
    const { name, fn, parent, timeout, expectedAssertions: plan, expectFailure, only, loc } = test;
    const copy = new this.#Test({ name, fn, parent, timeout, plan, only, signal });
    const postRun = copy.postRun.bind(copy);
    this.#handled.add(copy);
    return Object.assign(copy, {
      loc,
      expectFailure,
      reporter: SILENT,
      isClearToSend: () => false,
      postRun(error: unknown) {
        // The parent would take this for the end of one of its tests, and start the next.
        for (const method of PARENT_METHODS) Object.assign(parent!, { [method]: doNothing });
        parent!.activeSubtests++;
        postRun(error);
        for (const method of PARENT_METHODS) Reflect.deleteProperty(parent!, method);
      },
    });
  }

  #attemptOf(copy: Test, { file }: TestIdentity, controller: AbortController): Attempt {
    let running: Promise<void> | undefined;
    return {
      async run() {
        running = copy.run();
        copy.parent!.activeSubtests--;
        await running;
        if (copy.skipped) throw new Error('The test skipped itself.');
        if (hasFailed(copy)) throw errorOf(copy);
      },
      async tearDown() {
        controller.abort();
        await running;
      },
      failedWithin: () =>
        descendantsOf(copy)
          .filter(hasFailed)
          .map((each) => [file, ...titlesOf(each)].join(ID_SEPARATOR)),
    };
  }
}

export function watchNodeTest(agent: SuiteAgent): void {
  if (agent.plan.isRepeat && !agent.script.includes('node_modules')) agent.loading();
  try {
    new NodeTestAdapter(agent);
  } catch {
    // The process of `node --test` that only starts the files has no inspector, and runs no test itself.
  }
}
