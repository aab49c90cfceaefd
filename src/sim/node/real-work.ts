import { nativeBinding } from './bindings.ts';
import { internalModule } from './modules.ts';
import { real } from './real.ts';

interface RealTimer {
  readonly _idleStart: number;
  readonly _idleTimeout: number;
}

const REQUEST = /Req|Connect|Query|Job/;
const CONNECTION = /^(TCPSocket|Process|UDP|Worker)/;

const activeResources = real.process.getActiveResourcesInfo.bind(real.process);

/** Whether anything real is under way that could settle a promise. The standard streams are always there. */
export const hasRealWork = (): boolean => activeResources().some((type) => type !== 'PipeWrap' && type !== 'TTYWrap');

function hasTimerWithin(ms: number, ignored: unknown): boolean {
  const limit = nativeBinding('timers').getLibuvNow() + ms;
  const isDue = ({ _idleStart, _idleTimeout }: RealTimer) => _idleStart + _idleTimeout < limit;
  for (const list of Object.values(internalModule('internal/timers').timerListMap)) {
    for (let timer = list._idleNext; timer && timer !== list; timer = timer._idleNext)
      if (timer !== ignored && !timer._repeat && timer.hasRef() && isDue(timer)) return true;
  }
  return false;
}

/** `ending`: a request, or a timer that is due within `ms`. `open`: a socket or a child, which may stay silent. */
export function realWorkAhead(ms: number, ignoredTimer: unknown): 'ending' | 'open' | undefined {
  const types = activeResources();
  if (types.some((type) => REQUEST.test(type)) || hasTimerWithin(ms, ignoredTimer)) return 'ending';
  return types.some((type) => CONNECTION.test(type)) ? 'open' : undefined;
}
