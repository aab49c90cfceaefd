import { setTimeout as sleep } from 'node:timers/promises';
import { threadTimeOf } from './proc.ts';

const MAX_ROUNDS = 10;

/** The result of `work`, or undefined if it takes longer than `ms`. The wait does not hold this process open. */
export const within = <T>(ms: number, work: Promise<T>): Promise<T | undefined> =>
  Promise.race([work, sleep(ms, undefined, { ref: false })]);

/** As `within`, for work that the main thread of `pid` must do. Time in which it waits for a core does not count. */
export async function withinItsTime<T>(pid: number, ms: number, work: Promise<T>): Promise<T | undefined> {
  const queuedMs = () => threadTimeOf(pid)?.runQueueMs ?? 0;
  const done = work.then((value) => ({ value }));
  for (let leftMs = ms, rounds = 0; leftMs > ms / 10 && rounds < MAX_ROUNDS; rounds++) {
    const queuedBeforeMs = queuedMs();
    const result = await within(leftMs, done);
    if (result) return result.value;
    leftMs = queuedMs() - queuedBeforeMs;
  }
  return undefined;
}
