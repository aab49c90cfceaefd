import { PHASES, QUEUES } from '../../model/finding.ts';
import type { CallSite, Span, Stall } from '../messages.ts';
import { type SharedState, SLOT } from '../shared-state.ts';

/** Well past what one request queues, as the drain may be only the latest of many. */
const ENDLESS_CHAIN_LENGTH = 100;

/** Describes a stall in progress from shared memory, as its thread cannot. */
export function stallSoFar(state: SharedState, to: number, origins: readonly CallSite[][]): Stall {
  const from = state.get(SLOT.lastBeatAt);
  const ms = state.lateMs(to);
  const phase = PHASES[state.get(SLOT.phase)] ?? null;
  // A thread that has started its loop but not yet beaten is past start-up if it has run a callback.
  const beforeLoop = state.get(SLOT.beforeLoop) === 1 && (phase === null || phase === 'main');
  const route = state.requests.routeOf(state.get(SLOT.request));
  const request = route === null ? null : { route };
  const askedAt = origins[state.get(SLOT.origin) - 1];
  return {
    from,
    to,
    ms,
    beforeLoop,
    entryLoading: state.get(SLOT.entryLoading) === 1,
    followed: phase && {
      spans: spansSoFar(state, { from, to, ms, phase, request, ...(askedAt && { askedAt }) }),
      shortCallbacks: { count: 0, ms: 0, phase, request: null },
    },
    ...(request && !phase && { requests: [{ from, to, request }] }),
    inFlight: phase || request ? [] : state.requests.openRoutes(),
    expected: state.get(SLOT.expectedDepth) > 0 ? [{ from, to }] : [],
  };
}

function spansSoFar(state: SharedState, stall: Omit<Span, 'shape' | 'queue'>): Span[] {
  const startedAt = state.get(SLOT.callbackStartedAt);
  const [ticks, microtasks] = [state.get(SLOT.ticks), state.get(SLOT.microtasks)];
  if (startedAt > 0 && stall.to - startedAt > stall.ms / 2) {
    return [{ ...stall, shape: 'callback', queue: QUEUES[state.get(SLOT.queue)] ?? null }];
  }
  if (ticks + microtasks < ENDLESS_CHAIN_LENGTH) return [];
  return [
    {
      ...stall,
      shape: 'chain',
      steps: ticks + microtasks,
      queue: ticks > microtasks ? 'nextTick' : 'microtask',
    },
  ];
}
