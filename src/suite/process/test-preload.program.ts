// Loaded into every Node process of the command that `loopscope test` runs.
import { readFileSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { PLAN_VARIABLE, type Plan } from '../plan.ts';
import { SuiteAgent } from './agent.ts';
import { watchJest } from './runners/jest.ts';
import { watchMocha } from './runners/mocha.ts';
import { watchNodeTest } from './runners/node-test.ts';
import { watchVitest } from './runners/vitest.ts';

const planFile = process.env[PLAN_VARIABLE];
/** Other threads, such as those of module hooks, run no tests. */
const mayRunTests = isMainThread || Boolean(process.env.VITEST ?? process.env.JEST_WORKER_ID);
if (planFile && mayRunTests) {
  const agent = new SuiteAgent(JSON.parse(readFileSync(planFile, 'utf8')) as Plan);
  watchMocha(agent);
  watchJest(agent);
  watchVitest(agent);
  if (isMainThread && !agent.isWorker) watchNodeTest(agent);
}
