import { runInThisContext } from 'node:vm';
import { withRacePage } from '../report/html-race.ts';
import { type Exploration, exploreIn } from '../sim/api/explore.ts';
import { type ExploreOptions, type SimulateOptions, testOf } from '../sim/api/options.ts';
import { checkThisNode } from '../sim/api/self-check.ts';
import { simulateIn } from '../sim/api/simulate.ts';
import { revealFileJobs } from '../sim/bindings/fs/whole-files.ts';
import { installBindings } from '../sim/bindings/install.ts';
import { Session } from '../sim/run/session.ts';
import { replayFailure, wantedReplay } from '../sim/search/replay.ts';

export type { Exploration } from '../sim/api/explore.ts';
export type { ExploreOptions, SimulateOptions } from '../sim/api/options.ts';
export type { Allowed } from '../sim/run/test.ts';
export type { RaceError } from '../sim/search/race-error.ts';

type Realm = typeof globalThis;
const WORK = { simulate: simulateIn, explore: exploreIn };

let installFailure: unknown;

/** A process that cannot be simulated may still load this file. It hears why when it first tries. */
function install(realm: Realm): void {
  try {
    installBindings(realm);
    revealFileJobs();
  } catch (error) {
    installFailure ??= error;
  }
}

function call(name: keyof typeof WORK, realm: Realm, body: unknown, given: unknown): Promise<unknown> {
  const options = given as ExploreOptions<unknown>;
  try {
    if (installFailure) throw installFailure;
    checkThisNode();
    return Session.hold(testOf(name, realm, body, given), options.signal, (session) => {
      const replay = wantedReplay(session, options.replay);
      const work = () => (replay === undefined ? WORK[name](session, options) : replayFailure(session, replay));
      return options.html === undefined ? work() : withRacePage<unknown>(session, options.html, work);
    });
  } catch (error) {
    return Promise.reject(error);
  }
}

const ENGINE = Symbol.for('loopscope.sim.engine.1');
const ownEngine = { install, call };
const nodeRealm = runInThisContext('globalThis') as Realm & { process: { [ENGINE]?: typeof ownEngine } };

/**
 * Jest loads this file anew for each test file, with a global object and a `process` of that file's own, while Node's
 * modules are shared. So one copy, loaded by Node itself, does the work for all.
 */
if (!nodeRealm.process[ENGINE]) {
  if (nodeRealm === globalThis) Object.defineProperty(process, ENGINE, { value: ownEngine });
  else nodeRealm.process.getBuiltinModule('node:module').createRequire(import.meta.filename)(import.meta.filename);
}
const engine = nodeRealm.process[ENGINE]!;
engine.install(globalThis);

/**
 * Runs `body` once on virtual time, and resolves with its value.
 *
 * ```js
 * const reply = await simulate(() => fetchWithRetries(url)); // a day of back-off passes at once
 * ```
 */
export function simulate<T, Context = void>(
  body: (context: Context) => T,
  options: SimulateOptions<Context> = {},
): Promise<Awaited<T>> {
  return engine.call('simulate', globalThis, body, options) as Promise<Awaited<T>>;
}

/**
 * Runs `body` under many legal schedules. If it fails in only some, this rejects with a {@link RaceError} that tells
 * which order broke it and how to replay that.
 *
 * ```js
 * test('the last save wins', () => explore(async () => { ... }, { runs: 500 }));
 * ```
 */
export function explore<Context = void>(
  body: (context: Context) => unknown,
  options: ExploreOptions<Context> = {},
): Promise<Exploration> {
  return engine.call('explore', globalThis, body, options) as Promise<Exploration>;
}
