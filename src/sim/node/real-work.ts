import { nativeBinding } from './bindings.ts';
import { internalModule, type TimerLink } from './modules.ts';
import { real } from './real.ts';

/** The standard streams are always there, and timers are looked at one by one. */
const SETTLES_NOTHING = new Set(['PipeWrap', 'TTYWrap', 'Timeout']);
const REQUEST = /Req|Connect|Query|Job/;
const CONNECTION = /^(TCPSocket|Process|UDP|Worker)/;

const activeResources = real.process.getActiveResourcesInfo.bind(real.process);

function hasTimerWithin(ms: number, counts: (timer: TimerLink) => boolean): boolean {
  const limit = nativeBinding('timers').getLibuvNow() + ms;
  for (const list of Object.values(internalModule('internal/timers').timerListMap)) {
    for (let timer = list._idleNext; timer && timer !== list; timer = timer._idleNext)
      if (timer.hasRef() && timer._idleStart + timer._idleTimeout < limit && counts(timer)) return true;
  }
  return false;
}

/** Whether anything real is under way that could settle a promise within `ms`. */
export function hasRealWork(ms: () => number, ownImmediates = 0): boolean {
  const types = activeResources();
  if (types.filter((type) => !SETTLES_NOTHING.has(type)).length > ownImmediates) return true;
  return types.includes('Timeout') && hasTimerWithin(ms(), () => true);
}

/** `ending`: a request, or a timer that is due within `ms`. `open`: a socket or a child, which may stay silent. */
export function realWorkAhead(ms: number, ignoredTimer: unknown): 'ending' | 'open' | undefined {
  const types = activeResources();
  if (types.some((type) => REQUEST.test(type))) return 'ending';
  if (hasTimerWithin(ms, (timer) => timer !== ignoredTimer && !timer._repeat)) return 'ending';
  return types.some((type) => CONNECTION.test(type)) ? 'open' : undefined;
}
