// Mocha 5 to 12. A test is taken over where the runner would start its `beforeEach` hooks.
import type { EventEmitter } from 'node:events';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { TestIdentity } from '../../events.ts';
import type { SuiteAgent } from '../agent.ts';
import { onRequire } from '../module-hook.ts';
import { type Attempt, type Handling, type Timers } from '../runnable.ts';

type Done = (error?: unknown) => void;
type HookName = 'beforeEach' | 'afterEach';

interface Runnable extends EventEmitter {
  type: 'test' | 'hook';
  title: string;
  file?: string;
  parent: Suite;
  ctx: { currentTest?: Runnable };
  pending: boolean;
  state?: string;
  timedOut?: boolean;
  run(done: Done): void;
  clearTimeout(): void;
  isPending(): boolean;
  titlePath(): string[];
  fullTitle(): string;
  retriedTest?(): Runnable | undefined;
}

interface Suite {
  file?: string;
  parent?: Suite;
  tests: Runnable[];
  suites: Suite[];
  _beforeEach: Runnable[];
  _afterEach: Runnable[];
}

interface Runner extends EventEmitter {
  suite: Suite;
  test: Runnable;
  failures: number;
  _grep: RegExp;
  _invert?: boolean;
  _opts?: { dryRun?: boolean };
  run(...args: unknown[]): unknown;
  hookDown(name: HookName, done: Done): void;
  hookUp(name: HookName, done: Done): void;
  runTest(done: Done): void;
}

interface Mocha {
  Runner?: { prototype: Runner };
  prototype: { _reporter: unknown; run(...args: unknown[]): unknown };
}

const MOCHA_SCRIPT =
  /^(.*[\\/]mocha)[\\/](?:bin[\\/]_?mocha|lib[\\/]cli[\\/]cli|lib[\\/]nodejs[\\/]worker)(?:\.c?js)?$/;

/** From the root down to the test's own. */
const suitesOf = ({ parent }: { parent?: Suite }): Suite[] => (parent ? [...suitesOf(parent), parent] : []);

type Stage = (done: Done) => void;

/**
 * Each stage starts from the callback of the one before, as in Mocha. Starting it from a promise job would run its
 * promises ahead of its ticks. Rejects with the first error.
 */
function inSeries(stages: readonly Stage[], afterError: 'stop' | 'go on'): Promise<void> {
  return new Promise((resolve, reject) => {
    const next = (index: number, error?: unknown): void => {
      const stage = error && afterError === 'stop' ? undefined : stages[index];
      if (stage) stage((failure) => next(index + 1, error || failure));
      else if (error) reject(error);
      else resolve();
    };
    next(0);
  });
}

function attemptOf(test: Runnable, timers: Timers): Attempt {
  const suites = suitesOf(test);
  let current: Runnable | undefined;
  let lateError: unknown;
  const stageOf =
    (runnable: Runnable): Stage =>
    (done) => {
      current = runnable;
      runnable.timedOut = false;
      if (runnable !== test) runnable.ctx.currentTest = test;
      // This is how it reports a second call of `done`.
      runnable.removeAllListeners('error').on('error', (error) => (lateError ??= error));
      runnable.run((error) => {
        const isSkipped = runnable.pending;
        runnable.pending = false;
        done(error || (isSkipped && new Error('The test skipped itself.')));
      });
    };
  // Mocha lets the loop turn before the hooks of each suite, whether it has any or not.
  const nextTurn: Stage = (done) => timers.setImmediate(() => done());
  const hooks = (name: HookName) => (suite: Suite) => [nextTurn, ...suite[`_${name}`].map(stageOf)];
  return {
    async run() {
      test.state = undefined;
      await inSeries([...suites.flatMap(hooks('beforeEach')), stageOf(test)], 'stop');
      test.state = 'passed';
    },
    async tearDown() {
      current?.clearTimeout();
      test.state ??= 'failed';
      await inSeries(suites.toReversed().flatMap(hooks('afterEach')), 'go on');
      if (lateError) throw lateError;
    },
  };
}

class MochaAdapter {
  readonly #agent: SuiteAgent;
  readonly #runner: Runner;
  readonly #identities = new Map<Runnable, TestIdentity>();

  constructor(agent: SuiteAgent, runner: Runner) {
    this.#agent = agent;
    this.#runner = runner;
    this.#collect(runner.suite);
    runner.on('suite', ({ file }: Suite) => (agent.file = file && agent.relative(file)));
    runner.on('pass', (test: Runnable) => this.#ended(test, 'passed'));
    runner.on('pending', (test: Runnable) => this.#ended(test, 'skipped'));
    runner.on('fail', (runnable: Runnable, error: unknown) => this.#failed(runnable, error));
    runner.on('suite end', (suite: Suite & { pending?: boolean }) => {
      // A `before` hook that skips does so for the suites within too, which then report nothing.
      if (suite.pending) for (const test of suite.tests) this.#ended(test, 'skipped');
    });
    if (agent.isVirtual) this.#takeOver();
  }

  /** Mocha skips the hooks of a suite that has no test left. */
  #collect(suite: Suite): void {
    const { _grep, _invert = false } = this.#runner;
    suite.tests = suite.tests.filter((test) => {
      if (test.isPending() || (test.fullTitle().search(_grep) !== -1) === _invert) return true;
      const identity = this.#agent.identify(test.file ?? this.#agent.script, test.titlePath());
      this.#identities.set(test, identity);
      return this.#agent.taskOf(identity);
    });
    for (const child of suite.suites) this.#collect(child);
  }

  #identityOf(test: Runnable): TestIdentity | undefined {
    return this.#identities.get(test.retriedTest?.() ?? test);
  }

  #ended(test: Runnable, state: 'passed' | 'failed' | 'skipped', error?: unknown): void {
    const identity = this.#identityOf(test);
    if (identity) this.#agent.ended(identity, state, error);
  }

  #failed(runnable: Runnable, error: unknown): void {
    // With `--bail`, a failure would end the repeat.
    if (this.#agent.plan.isRepeat) this.#runner.failures = 0;
    if (runnable.type === 'test') return this.#ended(runnable, 'failed', error);
    this.#agent.setUpFailed(error);
    if (runnable.title.includes(' each" hook') && runnable.ctx.currentTest)
      this.#ended(runnable.ctx.currentTest, 'failed', error);
  }

  #takeOver(): void {
    const runner = this.#runner;
    const { timers } = this.#agent;
    const hookDown = runner.hookDown.bind(runner);
    const hookUp = runner.hookUp.bind(runner);
    const runTest = runner.runTest.bind(runner);
    let handling: Handling = { kind: 'real' };
    runner.hookDown = (name, done) => {
      const { test } = runner;
      const identity = this.#identityOf(test);
      if (!identity || test.retriedTest?.()) return hookDown(name, done);
      void this.#agent.take({ identity, realm: globalThis, attempt: () => attemptOf(test, timers) }).then((taken) => {
        handling = taken;
        Object.assign(test, { state: undefined, timedOut: false, pending: taken.kind === 'skipped' });
        for (const hook of suitesOf(test).flatMap((each) => [...each._beforeEach, ...each._afterEach]))
          Object.assign(hook.removeAllListeners('error'), { timedOut: false });
        timers.setImmediate(() => (taken.kind === 'real' ? hookDown(name, done) : done()));
      });
    };
    runner.runTest = (done) => {
      if (handling.kind === 'real') runTest(done);
      else done(handling.kind === 'failed' ? handling.error : undefined);
    };
    runner.hookUp = (name, done) => (handling.kind === 'real' ? hookUp(name, done) : done());
  }
}

export function watchMocha(agent: SuiteAgent): void {
  const patched = new WeakSet<object>();
  let isBusy = false;

  function patch(exports: Mocha & { default?: Mocha }): unknown {
    const mocha = exports?.default ?? exports;
    const prototype = mocha?.Runner?.prototype;
    if (!prototype || patched.has(prototype) || agent.isRunning) return exports;
    patched.add(prototype);
    agent.launched('Mocha');
    agent.loading();
    // oxlint-disable-next-line typescript/unbound-method -- they are called on their objects
    const [runRunner, runMocha] = [prototype.run, mocha.prototype.run];
    prototype.run = function (...args) {
      // A test of a Mocha plug-in may run a suite of its own.
      if (isBusy || this._opts?.dryRun) return runRunner.apply(this, args);
      isBusy = true;
      // By now `only` has been applied, and with `--delay` the tests are there.
      this.once('start', () => {
        agent.running();
        new MochaAdapter(agent, this);
      });
      this.once('end', () => (isBusy = agent.isRunning = false));
      return runRunner.apply(this, args);
    };
    mocha.prototype.run = function (...args) {
      // The files that reporters wrote in the first pass must stay as they are.
      if (agent.plan.isRepeat && !isBusy && !agent.isWorker) this._reporter = class {};
      return runMocha.apply(this, args);
    };
    return exports;
  }

  onRequire(/^mocha$/, patch);
  const folder = MOCHA_SCRIPT.exec(agent.script)?.[1];
  const library = ['cjs', 'js'].map((type) => `${folder}/lib/mocha.${type}`).find((file) => folder && existsSync(file));
  if (library) patch(createRequire(library)(library) as Mocha);
}
