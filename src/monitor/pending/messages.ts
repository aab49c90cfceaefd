import type { CallSite } from '../messages.ts';
import { topic } from '../port.ts';
import type { RawHolder } from './holders.ts';

/** `chain` is the functions that wait for one promise, innermost first. */
export type RawAwait = {
  chain: CallSite[];
  /** V8 names no waiter of a promise that has several, so this is only the line that continued it, perhaps by `then`. */
  isGuess: boolean;
  /** The application's await that finished last, with its callers, if that was after this one began. */
  resumedSince: CallSite[] | null;
};

export type RawRequest = { route: string; count: number; waitedMs: number; chain: CallSite[] };

/** What one thread has not finished, before source maps. */
export type RawPending = { holders: RawHolder[]; requests: RawRequest[]; awaits: RawAwait[] };

export const PENDING = topic<RawPending>('pending');
/** To a thread: `attach` wants its latest samples and, unless `run` reports them anyway, its holders. */
export const ATTACH_ASKS = topic<{ wantsHolders: boolean }, boolean>('attach-asks');
export const HOLDERS = topic<RawHolder[]>('holders');
