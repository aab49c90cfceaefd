// Jest's main process, and the part that is the same for its two frameworks.
import type { SuiteAgent } from '../agent.ts';
import { onRequire } from '../module-hook.ts';
import { type JestRuntime, watchCircus } from './jest-circus.ts';
import type { Environment } from './jest-attempt.ts';
import { watchJasmine } from './jest-jasmine.ts';

type Configs = { globalConfig: object };
type ProjectConfig = { displayName?: string | { name: string } };
type Framework = (
  globalConfig: unknown,
  config: ProjectConfig,
  environment: Environment,
  runtime: JestRuntime,
  path: string,
  ...rest: unknown[]
) => Promise<unknown>;

const FRAMEWORK = /jest-(circus[\\/](build[\\/])?runner|jasmine2[\\/]build[\\/](index|jasmine2))(\.js)?$/;

function overridesFor({ plan }: SuiteAgent): object {
  const once = { watch: false, watchAll: false };
  if (!plan.isRepeat) return once;
  const files = plan.files && { runTestsByPath: true, nonFlagArgs: plan.files, shard: undefined };
  // The files that reporters and coverage wrote in the first pass must stay as they are.
  const reports = { reporters: [], collectCoverage: false, json: false, testResultsProcessor: undefined };
  return { ...once, ...files, ...reports, bail: 0, onlyChanged: false, findRelatedTests: false, onlyFailures: false };
}

export function watchJest(agent: SuiteAgent): void {
  onRequire<{ readConfigs: (...args: unknown[]) => Configs | Promise<Configs> }>(/^jest-config$/, (exports) => {
    if (agent.isRunning) return exports;
    const change = (configs: Configs): Configs => {
      agent.launched('Jest');
      return { ...configs, globalConfig: Object.freeze({ ...configs.globalConfig, ...overridesFor(agent) }) };
    };
    const readConfigs = (...args: unknown[]) => {
      const configs = exports.readConfigs(...args);
      return configs instanceof Promise ? configs.then(change) : change(configs);
    };
    return { __esModule: true, ...exports, readConfigs };
  });

  const wrappers = new WeakSet<object>();
  onRequire<Framework & { default?: Framework }>(FRAMEWORK, (exports) => {
    const original = exports.default ?? exports;
    if (wrappers.has(original)) return exports;
    const framework: Framework = async (globalConfig, config, environment, runtime, path, ...rest) => {
      const project = typeof config.displayName === 'object' ? config.displayName.name : config.displayName;
      const file = { path, titles: project ? [project] : [] };
      agent.loading(path, environment.global);
      const { temporaryFolder } = agent.plan;
      if (temporaryFolder) environment.global.process.env.TMPDIR = temporaryFolder;
      watchCircus(agent, environment, runtime, file);
      watchJasmine(agent, environment, file);
      try {
        return await original(globalConfig, config, environment, runtime, path, ...rest);
      } catch (error) {
        agent.setUpFailed(error);
        throw error;
      } finally {
        agent.loading();
      }
    };
    wrappers.add(framework);
    return framework;
  });
}
