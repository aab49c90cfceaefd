import { nativeBinding } from './bindings.ts';
import { internalModule, type TimerLink } from './modules.ts';
import { real, realDepth } from './real.ts';

/** The standard streams are always there, and timers are looked at one by one. */
const SETTLES_NOTHING = new Set(['PipeWrap', 'TTYWrap', 'Timeout']);
const CONNECTION = /^(TCPSocket|Process|UDP|Worker)/;

/** Node lists no job of `crypto` or `zlib`, so one that began this recently is taken to be under way. */
const JOB_MS = 2000;
const SIMULATED = Symbol('loopscope.simulated');

const nodeProcess = real.process as typeof real.process & { _getActiveRequests(): object[] };
const activeResources = nodeProcess.getActiveResourcesInfo.bind(nodeProcess);
let lastJobAt = -Infinity;

/** Node lists a request that the model has answered as active, until it is collected. */
export function noteSimulatedResource(resource: object): void {
  (resource as Record<symbol, boolean>)[SIMULATED] = true;
}

export function noteRealJob(): void {
  if (realDepth === 0) lastJobAt = real.performanceNow();
}

/**
 * Node walks its list of requests while it makes their names. A collection at that moment frees those that the model
 * has answered, and Node then crashes on the freed memory. So the requests are held until the walk is over.
 */
export function listActiveResources(): { types: string[]; requests: object[] } {
  const requests = nodeProcess._getActiveRequests();
  return { types: activeResources(), requests };
}

function survey(): { hasRequest: boolean; hasJob: boolean; others: string[] } {
  const { types, requests } = listActiveResources();
  return {
    hasRequest: requests.some((request) => !(SIMULATED in request)),
    hasJob: real.performanceNow() - lastJobAt < JOB_MS,
    // The requests come first.
    others: types.slice(requests.length),
  };
}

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
  const { hasRequest, hasJob, others: types } = survey();
  if (hasRequest || hasJob || types.filter((type) => !SETTLES_NOTHING.has(type)).length > ownImmediates) return true;
  return types.includes('Timeout') && hasTimerWithin(ms(), () => true);
}

/** `ending`: a request, or a timer that is due within `ms`. `open`: a socket or a child, which may stay silent. */
export function realWorkAhead(ms: number, ignoredTimer: unknown): 'ending' | 'open' | undefined {
  const { hasRequest, hasJob, others: types } = survey();
  if (hasRequest) return 'ending';
  if (hasTimerWithin(ms, (timer) => timer !== ignoredTimer && !timer._repeat)) return 'ending';
  return hasJob || types.some((type) => CONNECTION.test(type)) ? 'open' : undefined;
}
