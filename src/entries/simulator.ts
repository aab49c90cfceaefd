// The code behind `loopscope/sim`. Node itself loads it, once for each process.
import { withRacePage } from '../report/html-race.ts';
import { exploreIn } from '../sim/api/explore.ts';
import { type ExploreOptions, testOf } from '../sim/api/options.ts';
import { checkThisNode } from '../sim/api/self-check.ts';
import { simulateIn } from '../sim/api/simulate.ts';
import { revealFileJobs } from '../sim/bindings/fs/whole-files.ts';
import { installBindings } from '../sim/bindings/install.ts';
import { Session } from '../sim/run/session.ts';
import { replayFailure, wantedReplay } from '../sim/search/replay.ts';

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

const ownSimulator = { install, call };
export type Simulator = typeof ownSimulator;

const SIMULATOR = Symbol.for('loopscope.sim.engine.1');
if (!(SIMULATOR in process)) Object.defineProperty(process, SIMULATOR, { value: ownSimulator });

/** Another copy of loopscope may have been first. */
export const simulator = Reflect.get(process, SIMULATOR) as Simulator;
simulator.install(globalThis);
