import { jestTest } from './jest.ts';
import { mochaTest } from './mocha.ts';
import { nodeTest } from './node-test.ts';
import type { RunningTest } from './running-test.ts';
import { vitestTest } from './vitest.ts';

/** The running test, under a runner that loopscope knows. */
export const runningTest = (realm: object): RunningTest | undefined =>
  vitestTest(realm) ?? jestTest(realm) ?? nodeTest() ?? mochaTest();
