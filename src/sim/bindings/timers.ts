import timers from 'node:timers';
import timerPromises from 'node:timers/promises';
import { currentLoop } from '../host/active-run.ts';
import { disguise, takeOver } from '../host/replace.ts';
import { isVitestReporting } from '../host/runners/vitest.ts';
import { forReal, real } from '../node/real.ts';
import { CANCEL, Immediate, Timeout, type TimerCallback, timersById } from './timer-objects.ts';

const TIMEOUT_MAX = 2 ** 31 - 1;

type TimerFunctions = Pick<typeof timers, `${'set' | 'clear'}${'Timeout' | 'Interval' | 'Immediate'}`>;
type Original = (...args: unknown[]) => unknown;

/** Anything outside 1..2³¹−1 becomes 1. */
function coerce(delay: unknown): number {
  if (delay === undefined) return 1;
  const ms = (delay as number) * 1;
  if (ms >= 1 && ms <= TIMEOUT_MAX) return ms;
  // Which of the rest deserve a warning depends on the version, so Node is asked.
  if (!(ms >= 0 && ms < 1)) forReal(() => real.clearTimeout(real.setTimeout(() => {}, ms)));
  return 1;
}

const setTimer = (original: Original, repeats: boolean) =>
  function (callback: unknown, delay: unknown, ...args: unknown[]) {
    const loop = currentLoop();
    if (!loop || typeof callback !== 'function') return original(callback, delay, ...args);
    if (isVitestReporting(callback, delay)) return forReal(() => original(callback, delay));
    return new Timeout(loop, callback as TimerCallback, coerce(delay), args.length > 0 ? args : undefined, repeats);
  };

const setCheck = (original: Original) =>
  function (callback: unknown, ...args: unknown[]) {
    const loop = currentLoop();
    if (!loop || typeof callback !== 'function') return original(callback, ...args);
    return new Immediate(loop, callback as TimerCallback, args);
  };

/** Virtual inside a run, and out of the reach of fake timers. */
export const setOwnImmediate = setCheck(real.setImmediate as Original);

const clear = (original: Original, kind: 'timer' | 'immediate') =>
  function (handle: unknown) {
    const isId = typeof handle === 'number' || typeof handle === 'string';
    const virtual = (isId ? currentLoop()?.local(timersById).get(String(handle)) : handle) as
      | Partial<Timeout>
      | undefined;
    if (virtual?.[CANCEL]) virtual[CANCEL](kind);
    else original(handle);
  };

const WRAPPERS: Record<keyof TimerFunctions, (original: Original) => object> = {
  setTimeout: (original) => setTimer(original, false),
  setInterval: (original) => setTimer(original, true),
  setImmediate: setCheck,
  clearTimeout: (original) => clear(original, 'timer'),
  clearInterval: (original) => clear(original, 'timer'),
  clearImmediate: (original) => clear(original, 'immediate'),
};

const ORIGINAL = Symbol.for('loopscope.original');
const functionsOf = (target: TimerFunctions) =>
  target as unknown as Record<string, Original & { [ORIGINAL]?: Original }>;

export function installTimers(): void {
  const exported = functionsOf(timers);
  for (const [name, wrap] of Object.entries(WRAPPERS)) {
    const original = exported[name]!;
    exported[name] = Object.defineProperty(disguise(wrap(original), original), ORIGINAL, { value: original });
  }
  // Adopting the timer that Node would make costs ten times as much, and this is how most code sleeps.
  takeOver(timerPromises, 'setTimeout', (loop, [delay, value, options], _, original) =>
    options === undefined && typeof delay === 'number'
      ? new Promise((resolve) => new Timeout(loop, resolve, coerce(delay), [value], false))
      : original(delay as number, value, options as object),
  );
}

export function installRealmTimers(realm: typeof globalThis): void {
  const [globals, exported] = [functionsOf(realm), functionsOf(timers)];
  for (const [name, wrap] of Object.entries(WRAPPERS)) {
    const original = globals[name];
    if (!original || original === exported[name]) continue;
    globals[name] = original === exported[name]![ORIGINAL] ? exported[name]! : disguise(wrap(original), original);
  }
}
