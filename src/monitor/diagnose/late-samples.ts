import type { Call } from '../../source/outline.ts';
import { framelessBuiltIn } from './built-ins.ts';
import { isApplication, type Located } from './samples.ts';

const LATE_MS = 25;
/** What a function can call that does not return to JavaScript for a while: Node's, SQLite's and V8's. */
const BLOCKING_NAME = /Sync$|^(?:all|get|run|exec|pragma|iterate|transaction|wait)$/;
const SEARCHED_DEPTH = 3;

const mayBlock = (call: Call) => BLOCKING_NAME.test(call.name) || framelessBuiltIn(call) !== null;

/**
 * A forced sample is taken only once JavaScript runs again, so one that came late shows what ran just after a native
 * call. Where no timed sample fell inside that call, the nearest function that makes such a call stands for it.
 */
export function withNativeCalls(samples: Located[]): Located[] {
  return samples.map((sample) => {
    const { waitedMs = 0, at, sources } = sample;
    if (waitedMs < LATE_MS) return sample;
    if (samples.some((other) => !other.forced && other.at > at - waitedMs && other.at < at))
      return { ...sample, weight: 0 };
    for (const source of sources.filter(isApplication).slice(-SEARCHED_DEPTH).reverse()) {
      const suspects = source.outline?.calls.filter(mayBlock) ?? [];
      if (suspects.length === 0) continue;
      return { ...sample, sources: sources.slice(0, sources.lastIndexOf(source) + 1), suspects, weight: waitedMs };
    }
    return sample;
  });
}
