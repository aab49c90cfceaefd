import { syncBuiltinESMExports } from 'node:module';
import { LoopscopeError } from '../../model/errors.ts';
import { realGlobal } from '../node/real.ts';
import { installBackgroundWork } from './background.ts';
import { installClocks, installRealmClocks } from './clocks.ts';
import { installIo } from './io.ts';
import { noteEarlierModules, watchKeptClock } from './kept-clock.ts';
import { installLoaderHooks, installRegister } from './loader-hooks.ts';
import { installLoopMetrics } from './loop-metrics.ts';
import { installPorts, installRealmPorts } from './ports.ts';
import { installRandom, installRealmRandom, seedKeptRandomFunctions } from './random.ts';
import { installRealmTimers, installTimers } from './timers.ts';

/** Built-in modules, which every realm shares. */
const PROCESS_BINDINGS: Record<string, () => void> = {
  earlierModules: noteEarlierModules,
  random: installRandom,
  timers: installTimers,
  clocks: installClocks,
  metrics: installLoopMetrics,
  ports: installPorts,
  background: installBackgroundWork,
  register: installRegister,
  io: installIo,
};

/** Globals, of which Jest makes a set for each test file. */
const REALM_BINDINGS: Record<string, (realm: typeof globalThis) => void> = {
  timers: installRealmTimers,
  clocks: installRealmClocks,
  random: installRealmRandom,
  ports: installRealmPorts,
};

const installed = new WeakMap<object, Set<string>>();

function once(target: object, name: string, install: () => void): void {
  const done = installed.get(target) ?? new Set();
  installed.set(target, done);
  if (done.has(name)) return;
  done.add(name);
  install();
}

/** Call as a run begins, for what the process has loaded since the bindings were installed. */
export function refreshBindings(isSeeded: boolean): void {
  installLoaderHooks();
  watchKeptClock();
  if (isSeeded) seedKeptRandomFunctions();
}

/** Puts pass-through wrappers on Node's APIs, once. They change nothing until a simulation runs. */
export function installBindings(realm: typeof globalThis = globalThis): void {
  if (Object.isFrozen(realm.Date)) {
    const message = 'Virtual time has to replace Date.now, which is frozen. Run Node without --frozen-intrinsics.';
    throw new LoopscopeError('LOOPSCOPE_NO_INTERNALS', message);
  }
  for (const [name, install] of Object.entries(PROCESS_BINDINGS)) once(PROCESS_BINDINGS, name, install);
  for (const each of new Set([realGlobal, realm])) {
    for (const [name, install] of Object.entries(REALM_BINDINGS)) once(each, name, () => install(each));
  }
  syncBuiltinESMExports();
}
