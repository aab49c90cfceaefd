import type { WrittenCall } from '../../source/outline.ts';
import type { Interval } from '../messages.ts';
import { framelessBuiltIn, SQLITE_CALL } from './built-ins.ts';
import { isApplication, type Located } from './samples.ts';

const LATE_MS = 25;
/** A forced sample this close to the end of a stall, after a long silence, shows whatever ran next. */
const LAST_MOMENT_MS = 15;
const SEARCHED_DEPTH = 3;

function heldBackMs(sample: Located, previous: Located | undefined, { from, to }: Interval): number {
  const silenceMs = sample.at - (previous?.at ?? from);
  const isLast = sample.forced && to - sample.at < LAST_MOMENT_MS && silenceMs > LATE_MS * 2;
  return isLast ? silenceMs : (sample.waitedMs ?? 0);
}

/**
 * A forced sample is taken only once JavaScript runs again, so one that came late shows what ran just after a native
 * call. Where no timed sample fell inside that call, the nearest function that makes such a call stands for it.
 */
export function withNativeCalls(samples: Located[], stall: Interval, hasSqlite: boolean): Located[] {
  const mayBlock = (call: WrittenCall) =>
    call.name.endsWith('Sync') || framelessBuiltIn(call) !== null || (hasSqlite && SQLITE_CALL.test(call.name));
  return samples.map((sample, index) => {
    const { at, sources } = sample;
    const previous = samples[index - 1];
    const waitedMs = heldBackMs(sample, previous, stall);
    if (waitedMs < LATE_MS) return sample;
    const unused = { ...sample, weight: 0 };
    if (previous && !previous.forced && previous.at >= at - waitedMs) return unused;
    for (const source of sources.filter(isApplication).slice(-SEARCHED_DEPTH).reverse()) {
      const suspects = source.outline?.calls.filter(mayBlock) ?? [];
      if (suspects.length === 0) continue;
      const calleeAt = sources.lastIndexOf(source) + 1;
      const isStillInside = suspects.some(({ name }) => name === sources[calleeAt]?.frame.name.split('.').at(-1));
      return isStillInside
        ? { ...sample, weight: waitedMs }
        : { ...sample, sources: sources.slice(0, calleeAt), suspects, weight: waitedMs };
    }
    return stall.to - at < LAST_MOMENT_MS ? unused : sample;
  });
}
