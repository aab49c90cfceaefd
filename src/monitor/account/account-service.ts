import type { Service, WatchdogContext } from '../watchdog/service.ts';
import type { WatchedThread } from '../watchdog/watched-thread.ts';
import { BATCH, WANT_ACCOUNT } from './messages.ts';
import { ThreadAccount } from './thread-account.ts';

/** The watchdog's side of the account of requests. Threads sample their requests only if a file or a port shows them. */
export function accountService(context: WatchdogContext): Service {
  const accounts = new WeakMap<WatchedThread, ThreadAccount>();
  let isWanted = false;
  return {
    onThread(thread) {
      const account = new ThreadAccount(thread, context);
      accounts.set(thread, account);
      thread.port.on(BATCH, (batch) => account.add(batch));
      if (isWanted) thread.port.send(WANT_ACCOUNT, true);
    },
    onSubscriptions(subscriptions) {
      const wasWanted = isWanted;
      isWanted = subscriptions.some(({ file, status }) => file !== undefined || status !== undefined);
      if (isWanted !== wasWanted) for (const { port } of context.threads.values()) port.send(WANT_ACCOUNT, isWanted);
    },
    onTick(at) {
      for (const thread of context.threads.values()) accounts.get(thread)?.tick(at);
    },
    onProfile: (thread, period, read) => accounts.get(thread)?.profileEnded(period, read),
    onFlush: (thread) => accounts.get(thread)?.flush(),
  };
}
