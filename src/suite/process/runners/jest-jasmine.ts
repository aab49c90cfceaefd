// jest-jasmine2, the framework of Jest 26 and earlier.
import type { TestIdentity } from '../../events.ts';
import type { SuiteAgent } from '../agent.ts';
import { attemptsOf, type Environment, keepSnapshotFiles, type HookOrTest, type TestFile } from './jest-attempt.ts';

type Queueable = { fn: HookOrTest['fn']; timeout(): number };
type Result = { id: string; status: string; failedExpectations: unknown[] };
type Suite = { description: string; children: (Suite | Spec)[]; beforeAllFns: unknown[]; afterAllFns: unknown[] };
interface Spec {
  id: string;
  description: string;
  result: Result;
  queueableFn: Queueable;
  beforeAndAfterFns(): { befores: Queueable[]; afters: Queueable[] };
  getFullName(): string;
  isExecutable(): boolean;
  markedPending?: boolean;
  pend(): void;
  execute(onComplete: () => void, isEnabled: boolean): unknown;
}
type Jasmine = { getEnv(): { topSuite(): Suite; addReporter(reporter: object): void } };

const stepOf = (queueable: Queueable): HookOrTest => ({ fn: queueable.fn, timeoutMs: queueable.timeout() });

function takeOver(agent: SuiteAgent, realm: typeof globalThis, spec: Spec, identity: TestIdentity): void {
  const execute = spec.execute.bind(spec);
  spec.execute = (onComplete, isEnabled) => {
    if (!isEnabled || spec.result.failedExpectations.length > 0) return execute(onComplete, isEnabled);
    const { befores, afters } = spec.beforeAndAfterFns();
    const { attempt, reset } = attemptsOf(realm, agent.timers, {
      fullName: spec.getFullName(),
      before: befores.map(stepOf),
      body: stepOf(spec.queueableFn),
      after: afters.map(stepOf),
    });
    return void agent.take({ identity, realm, attempt }).then((handling) => {
      reset(handling.kind === 'passed');
      if (handling.kind === 'skipped') spec.pend();
      else if (handling.kind !== 'real') {
        spec.beforeAndAfterFns = () => ({ befores: [], afters: [] });
        spec.queueableFn.fn = (done) => {
          if (handling.kind === 'failed') throw handling.error;
          (done as () => void)();
        };
      }
      execute(onComplete, isEnabled);
    });
  };
}

function adapt(agent: SuiteAgent, realm: typeof globalThis, jasmine: Jasmine, file: TestFile): void {
  const env = jasmine.getEnv();
  const identities = new Map<string, TestIdentity>();
  function collect(node: Suite | Spec, titles: readonly string[]): boolean {
    if ('children' in node) {
      const hasTasks = node.children.map((child) => collect(child, [...titles, child.description])).includes(true);
      if (!hasTasks && agent.isVirtual) node.beforeAllFns.length = node.afterAllFns.length = 0;
      return hasTasks;
    }
    if (!node.isExecutable() || node.markedPending) return false;
    const identity = agent.identify(file.path, titles);
    identities.set(node.id, identity);
    if (agent.isVirtual) takeOver(agent, realm, node, identity);
    return agent.taskOf(identity) !== undefined;
  }
  env.addReporter({
    jasmineStarted() {
      agent.running(realm.process.env);
      keepSnapshotFiles(realm);
      collect(env.topSuite(), file.titles);
    },
    specDone({ id, status, failedExpectations }: Result) {
      const identity = identities.get(id);
      const state = status === 'passed' || status === 'failed' ? status : 'skipped';
      if (identity) agent.ended(identity, state, failedExpectations[0]);
    },
  });
}

/** The framework puts `jasmine` on the global object before it makes its environment. */
export function watchJasmine(agent: SuiteAgent, environment: Environment, file: TestFile): void {
  const realm = environment.global;
  Object.defineProperty(realm, 'jasmine', {
    configurable: true,
    set(value: Jasmine) {
      Object.defineProperty(realm, 'jasmine', { value, configurable: true, enumerable: true, writable: true });
      const getEnv = value.getEnv.bind(value);
      value.getEnv = (...args) => {
        value.getEnv = getEnv;
        const env = getEnv(...args);
        adapt(agent, realm, value, file);
        return env;
      };
    },
  });
}
