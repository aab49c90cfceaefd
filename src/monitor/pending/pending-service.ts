import { roundMs } from '../../model/delay.ts';
import type { Pending } from '../../model/pending.ts';
import { now } from '../clock.ts';
import { originAt } from '../output/records.ts';
import { warnOfFault } from '../warn.ts';
import type { Service, WatchdogContext } from '../watchdog/service.ts';
import type { WatchedThread } from '../watchdog/watched-thread.ts';
import { inApplication, sitesOf, toHolders } from './holders.ts';
import { PENDING, type RawPending } from './messages.ts';
import { placesOf, stuckAwaits } from './stuck-awaits.ts';

export async function toPending(
  raw: RawPending,
  thread: WatchedThread,
  { scripts }: WatchdogContext,
): Promise<Pending> {
  const origin = originAt(now(), thread.threadId);
  const chains = [...raw.requests, ...raw.awaits].flatMap(({ chain }) => chain);
  await thread.prepareSources([...sitesOf(raw.holders), ...chains].map(({ frame }) => frame));
  return {
    type: 'pending',
    ...origin,
    holders: toHolders(raw.holders, scripts),
    requests: raw.requests.map(({ route, count, waitedMs, chain }) => ({
      route,
      count,
      waitedMs: roundMs(waitedMs),
      stack: placesOf(inApplication(chain, scripts), scripts),
    })),
    awaits: stuckAwaits(raw.awaits, scripts),
  };
}

/** Records what each thread says that it has not finished. */
export class PendingService implements Service {
  /** By thread id. */
  readonly latest = new Map<number, Pending>();
  readonly #context: WatchdogContext;
  #work: Promise<void> = Promise.resolve();

  constructor(context: WatchdogContext) {
    this.#context = context;
  }

  onThread(thread: WatchedThread): void {
    thread.port.on(PENDING, (raw) => {
      this.#work = this.#work.then(() => this.#record(raw, thread)).catch(warnOfFault);
    });
  }

  async onFlush(thread: WatchedThread, isFinal: boolean): Promise<void> {
    await this.#work;
    if (!isFinal) return;
    const last = this.latest.get(thread.threadId);
    this.latest.delete(thread.threadId);
    // A worker that is terminated cannot say that its holders have gone.
    if (last && thread !== this.#context.owner && last.holders.length + last.requests.length > 0)
      this.#context.record({ ...last, ...originAt(now(), thread.threadId), holders: [], requests: [] });
  }

  async #record(raw: RawPending, thread: WatchedThread): Promise<void> {
    const pending = await toPending(raw, thread, this.#context);
    const isEmpty = pending.holders.length + pending.requests.length + pending.awaits.length === 0;
    if (isEmpty && !this.latest.has(thread.threadId)) return;
    this.latest.set(thread.threadId, pending);
    this.#context.record(pending);
  }
}
