import type { Stall } from '../messages.ts';
import { blank, type Diagnosis, isExpected, requestDuring } from './diagnosis.ts';

/** What can be said of a stall from the host's own timing alone. */
export function unsampled(stall: Stall, reason: string): Diagnosis {
  const span = stall.followed?.spans.toSorted((a, b) => b.ms - a.ms)[0];
  const isChain = span?.shape === 'chain';
  return {
    ...blank(stall, stall.ms),
    kind: isChain ? 'starvation' : 'block',
    phase: stall.beforeLoop ? 'main' : ((span ?? stall.followed?.shortCallbacks)?.phase ?? null),
    queue: stall.beforeLoop && !isChain ? null : (span?.queue ?? null),
    ...(span?.request ?? requestDuring(stall, stall.ms, stall)),
    ...(stall.inFlight.length > 0 && { inFlight: stall.inFlight }),
    expected: isExpected(stall, stall.ms, stall.expected),
    note: `No line is named, because ${reason}.`,
  };
}
