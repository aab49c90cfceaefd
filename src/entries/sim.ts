import { runInThisContext } from 'node:vm';
import type { Exploration } from '../sim/api/explore.ts';
import type { ExploreOptions, SimulateOptions } from '../sim/api/options.ts';
import type { Simulator } from './simulator.ts';

export type { Exploration } from '../sim/api/explore.ts';
export type { ExploreOptions, SimulateOptions } from '../sim/api/options.ts';
export type { Allowed } from '../sim/run/test.ts';
export type { RaceError } from '../sim/search/race-error.ts';

// Jest loads this file anew for each test file, with a global object and a `process` of that file's own, and an
// `import` scans all of it for exports. So it is small, and has Node's own `require` load the rest.
const { createRequire } = (runInThisContext('process') as NodeJS.Process).getBuiltinModule('node:module');
const { simulator } = createRequire(import.meta.filename)('./simulator.cjs') as { simulator: Simulator };
simulator.install(globalThis);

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
  return simulator.call('simulate', globalThis, body, options) as Promise<Awaited<T>>;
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
  return simulator.call('explore', globalThis, body, options) as Promise<Exploration>;
}
