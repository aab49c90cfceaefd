import { ownerOfListener } from '../../node/listener-owner.ts';
import { forReal, real } from '../../node/real.ts';
import { currentLoop } from '../active-run.ts';
import type { RunningTest } from './running-test.ts';

interface Runnable {
  title: string;
  timedOut: boolean;
  timer?: { _idleStart?: number };
  timeout(): number;
}

interface MochaRunner {
  constructor: { immediately: (callback: () => void) => unknown };
  currentRunnable?: Runnable;
}

/** Mocha publishes its runner nowhere, but listens for exceptions with one of its methods. */
function findRunner(): MochaRunner | undefined {
  if (process.listenerCount('uncaughtException') === 0) return undefined;
  const bound = process.listeners('uncaughtException').filter(({ name }) => name.startsWith('bound '));
  return (bound.map(ownerOfListener) as (MochaRunner | undefined)[]).find((owner) => owner?.constructor?.immediately);
}

export function mochaTest(): RunningTest | undefined {
  const runner = findRunner();
  const runnable = runner?.currentRunnable;
  if (!runnable) return undefined;
  return {
    name: runnable.title,
    timeoutMs: runnable.timeout() || Infinity,
    spentMs: Math.max(0, real.performanceNow() - (runnable.timer?._idleStart ?? Infinity)),
    isOver: () => runnable.timedOut,
    // Its command line adds listeners too, which have no mark. So none from before the run is called.
    ownsListener: () => true,
    captureState: () => [],
    joinRun(loop) {
      // A body may call `done`. The rest of the suite would then go on inside the simulation, and end with it.
      const { constructor: Runner } = runner;
      const { immediately } = Runner;
      const deferred: (() => void)[] = [];
      Runner.immediately = (callback) => (currentLoop() ? deferred.push(callback) : immediately(callback));
      loop.onStop(() => {
        Runner.immediately = immediately;
        for (const callback of deferred) forReal(() => real.setImmediate(callback));
      });
    },
  };
}
