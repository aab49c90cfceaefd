// Carries out the task of one test on the virtual loop.
import { crc32 } from 'node:zlib';
import { LoopscopeError } from '../../model/errors.ts';
import { existsSync } from 'node:fs';
import { withRacePage } from '../../report/html-race.ts';
import { exploreIn, samplePlanOf } from '../../sim/api/explore.ts';
import { type ExploreOptions, testOf } from '../../sim/api/options.ts';
import { installBindings } from '../../sim/bindings/install.ts';
import { forReal, real } from '../../sim/node/real.ts';
import { Session } from '../../sim/run/session.ts';
import { DEFAULT_MAX_CALLBACKS } from '../../sim/run/test.ts';
import { evidenceOf, type RaceError, tellFailure } from '../../sim/search/race-error.ts';
import { replayFailure, replayOf } from '../../sim/search/replay.ts';
import { ordinary, strategyFor, withIoLatency } from '../../sim/search/strategies.ts';
import { hasFailed, runTrial } from '../../sim/search/trial.ts';
import { triggerOf } from '../../sim/search/trigger.ts';
import type { VirtualResult } from '../events.ts';
import { MAX_RUN_MS, type Task } from '../plan.ts';
import { allowedFor, guardRepeat, needsOf, refusalText, watchChildProcesses } from './access.ts';
import type { SuiteAgent } from './agent.ts';
import { type Attempt, messageOfFailure, type RunnableTest, type Handling } from './runnable.ts';

const HEARTBEAT_MS = 1000;
/** The virtual loop could not or may not go on. These say nothing about the test. */
const STOPPED = /^LOOPSCOPE_(?!RACE$|STATE_LEAK$|DEADLOCK$|REPLAY_DIVERGED$)/;

type VirtualTask = Exclude<Task, { kind: 'real' }>;

/** An exit in one schedule fails that run, and must not end the search. */
async function withoutExit<T>(work: () => Promise<T>): Promise<T> {
  const process: { exit: unknown } = real.process;
  const { exit } = process;
  process.exit = (code = 0) => {
    throw new Error(`process.exit(${code}) was called.`);
  };
  try {
    return await work();
  } finally {
    process.exit = exit;
  }
}

/** A repeat is in a process group of its own, so nothing else would end it if the command were killed. */
function endIfOrphaned(commandPid: number): void {
  forReal(() => {
    try {
      real.process.kill(commandPid, 0);
    } catch {
      real.process.kill(real.process.pid, 'SIGKILL');
    }
  });
}

/** One test's time on the virtual loop. */
class VirtualTest {
  runs = 0;
  /** What a replay failed with, for the runner to show. */
  error: unknown;
  readonly #agent: SuiteAgent;
  readonly #test: RunnableTest;
  readonly #options: ExploreOptions<unknown>;
  #attempt: Attempt | undefined;
  #failedWithin: string[] | undefined;
  #runStartedAt = real.performanceNow();
  #shownAt = -Infinity;

  constructor(agent: SuiteAgent, test: RunnableTest, task: VirtualTask) {
    const { seed, shard, maxLatencyMs, maxStallMs } = agent.plan;
    const search = task.kind === 'search' ? task : undefined;
    this.#agent = agent;
    this.#test = test;
    this.#options = {
      // With one seed for all, every test would draw the same "unique" names.
      seed: crc32(test.identity.id, (seed + (search?.round ?? 0) * 0x10001) >>> 0),
      runs: search?.runs,
      timeMs: search?.timeMs,
      shard,
      maxLatencyMs: search?.latenessMs ?? maxLatencyMs,
      maxStallMs: search?.latenessMs ?? maxStallMs,
      progress: false,
      allow: allowedFor(agent.plan),
      afterEach: () => this.#attempt?.tearDown(),
    };
  }

  async carryOut(task: VirtualTask): Promise<VirtualResult> {
    const { identity, realm } = this.#test;
    const test = { ...testOf('explore', realm, () => this.#run(), this.#options), driven: { name: identity.id } };
    const limit = new AbortController();
    const check = () => {
      if (real.performanceNow() - this.#runStartedAt < MAX_RUN_MS) return void timer.refresh();
      limit.abort(new LoopscopeError('LOOPSCOPE_TIMEOUT', `One run took over ${MAX_RUN_MS / 1000} s of real time.`));
    };
    const timer = real.setTimeout(check, HEARTBEAT_MS);
    this.#showLife();
    try {
      return await withoutExit(() => Session.hold(test, limit.signal, (session) => this.#work(session, task)));
    } catch (error) {
      return this.#resultOf((this.error = error), task);
    } finally {
      real.clearTimeout(timer);
    }
  }

  #showLife(): void {
    this.#runStartedAt = real.performanceNow();
    if (this.#runStartedAt - this.#shownAt < HEARTBEAT_MS) return;
    this.#shownAt = this.#runStartedAt;
    if (this.#agent.plan.isRepeat) endIfOrphaned(this.#agent.plan.commandPid);
    this.#agent.emit({ type: 'running', id: this.#test.identity.id });
  }

  async #run(): Promise<unknown> {
    this.runs++;
    this.#showLife();
    const attempt = (this.#attempt = this.#test.attempt());
    // A runner starts a test from a promise job, so the test's own promises run before its ticks.
    await Promise.resolve();
    try {
      return await attempt.run();
    } catch (error) {
      this.#failedWithin = attempt.failedWithin?.();
      throw error;
    }
  }

  async #work(session: Session, task: VirtualTask): Promise<VirtualResult> {
    if (task.kind === 'search') {
      const { runs, schedules, complete, incompleteBecause } = await exploreIn(session, this.#options);
      return { kind: 'passed', runs, schedules, isComplete: complete, incompleteBecause };
    }
    if (task.kind !== 'replay') return this.#runOnce(session, task);
    const replay = () =>
      replayFailure(session, task.replay).catch((error: unknown) => this.#checkReplay(session, error));
    return task.page ? withRacePage(session, task.page, replay, task) : replay();
  }

  /** A replay gets several tries, and a test that cannot run twice fails the second in any order. */
  async #checkReplay(session: Session, error: unknown): Promise<never> {
    const evidence = evidenceOf.get(error as RaceError);
    if (evidence && evidence.runs > 1 && hasFailed(await runTrial(session, evidence.failing.conditions, ordinary)))
      throw new LoopscopeError('LOOPSCOPE_STATE_LEAK', 'The replay passed, and then the test failed in any order.');
    throw error;
  }

  async #runOnce(session: Session, task: Task & { kind: 'once' | 'sample' }): Promise<VirtualResult> {
    const { number, steps } = task.kind === 'sample' ? task : { number: 0, steps: 0 };
    const plan = samplePlanOf(this.#options);
    const seed = (plan.seed + number) >>> 0;
    const scheduler = number === 0 ? ordinary : withIoLatency(strategyFor(number, seed, steps), seed, steps);
    const trial = await runTrial(session, { ...plan, seed, maxCallbacks: DEFAULT_MAX_CALLBACKS }, scheduler);
    const { choiceCount, fingerprint } = trial.recorder;
    if (!hasFailed(trial))
      return { kind: 'passed', runs: 1, schedules: 1, isComplete: false, steps: choiceCount, fingerprint };
    const schedule = number === 0 ? undefined : replayOf(session, trial);
    if (STOPPED.test(String((trial.failure.error as { code?: unknown } | undefined)?.code))) throw trial.failure.error;
    return { kind: 'failed', runs: 1, message: messageOfFailure(tellFailure(trial.failure)), schedule };
  }

  #resultOf(error: unknown, task: VirtualTask): VirtualResult {
    const { runs } = this;
    const message = messageOfFailure(error);
    const code = String((error as { code?: unknown } | undefined)?.code);
    const evidence = evidenceOf.get(error as RaceError);
    if (STOPPED.test(code)) {
      const own = code === 'LOOPSCOPE_OVERLAP' ? 'It runs a simulation of its own.' : refusalText(error);
      return {
        kind: 'stopped',
        runs,
        message: own ?? message.replace(/ Start it before the.*/, ''),
        needs: needsOf(error),
      };
    }
    if (code === 'LOOPSCOPE_REPLAY_DIVERGED') return { kind: 'diverged', runs, message };
    const failure = evidence ? messageOfFailure(tellFailure(evidence.failing.failure)) : message;
    if (code === 'LOOPSCOPE_STATE_LEAK') return { kind: 'unrepeatable', runs: 1, message: failure };
    if (!evidence) return { kind: 'failed', runs, message };
    return {
      kind: 'race',
      runs: evidence.runs,
      message: failure,
      story: evidence.story,
      schedule: evidence.replay,
      trigger: triggerOf(evidence),
      isBestEffort: (error as RaceError).bestEffort,
      page: task.kind === 'replay' && task.page && existsSync(task.page) ? task.page : undefined,
      failedWithin: this.#failedWithin,
    };
  }
}

export class VirtualTests {
  readonly unwatched = forReal;
  readonly install = installBindings;
  readonly #agent: SuiteAgent;

  constructor(agent: SuiteAgent) {
    this.#agent = agent;
    if (agent.plan.isRepeat) guardRepeat(agent);
    else watchChildProcesses(agent);
  }

  async carryOut(test: RunnableTest, task: Task): Promise<Handling> {
    if (task.kind === 'real') return { kind: 'real' };
    const agent = this.#agent;
    const virtual = new VirtualTest(agent, test, task);
    const result = await virtual.carryOut(task);
    // What the last run left for the real loop, such as the close of its connections, belongs to this test.
    if (result.runs > 0) await new Promise((resolve) => real.setImmediate(resolve));
    agent.emit({ type: 'explored', id: test.identity.id, result });
    if (agent.plan.isRepeat) return { kind: 'skipped' };
    if (result.kind === 'passed') return { kind: 'passed' };
    if (task.kind === 'once') return { kind: task.orReal ? 'real' : 'skipped' };
    const message = result.kind === 'race' ? `Replayed a race: ${result.message}\n\n${result.story}` : result.message;
    return { kind: 'failed', error: new test.realm.Error(message, { cause: (virtual.error as Error).cause }) };
  }
}
