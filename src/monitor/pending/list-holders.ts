// Evaluated through the inspector, in a thread whose holders nobody watched being made.
import { type LiveHandle, liveHandles, type ListedTimer } from './handles.ts';

const MAX_TIMERS = 100_000;
const MAX_GROUPS = 30;

export type HolderGroup = Pick<LiveHandle, 'kind' | 'detail'> & { count: number; name: string };

/** Node keeps a ring of timers for each delay. */
function* timersIn(lists: Record<string, ListedTimer>): Generator<ListedTimer> {
  let count = 0;
  for (const list of Object.values(lists)) {
    for (let timer = list._idleNext; timer && timer !== list && count++ < MAX_TIMERS; timer = timer._idleNext)
      yield timer;
  }
}

/** The groups as JSON, then the callback of each, for the inspector to locate. */
export function listHolders(timerLists: Record<string, ListedTimer> = {}): unknown[] {
  const groups = new Map<string, HolderGroup & { callback: unknown }>();
  for (const { kind, detail, callback } of liveHandles(timersIn(timerLists))) {
    const isFunction = typeof callback === 'function';
    // Closures of one function differ as objects, but have the same text.
    const key = `${kind} ${isFunction ? Function.prototype.toString.call(callback) : ''} ${kind === 'timeout' || detail}`;
    const group = groups.get(key) ?? { kind, detail, count: 0, name: isFunction ? callback.name : '', callback };
    group.count++;
    if (groups.size < MAX_GROUPS) groups.set(key, group);
  }
  return [JSON.stringify([...groups.values()]), ...[...groups.values()].map(({ callback }) => callback)];
}
