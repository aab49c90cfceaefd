type Listeners = object[] & { warned?: boolean };
type Listener = (event: string | symbol, added: object) => void;

const emitter = process as NodeJS.EventEmitter as NodeJS.EventEmitter & { _events: Record<string | symbol, unknown> };
const own = new Set<object>();
const heldBack = new Set<string | symbol>();

function holdBackWarning(event: string | symbol, isHeld: boolean): void {
  const listeners = emitter._events[event];
  if (Array.isArray(listeners)) (listeners as Listeners).warned = isHeld;
  if (isHeld) heldBack.add(event);
  else heldBack.delete(event);
}

/**
 * Node warns of a leak when an event gets more listeners than the limit, unless its list is marked as `warned`.
 * That mark is set for as long as only the monitor's listeners put the list over the limit.
 */
const beforeNewListener: Listener = (event, added) => {
  const listeners = emitter._events[event] as Listeners;
  const limit = process.getMaxListeners();
  if (!Array.isArray(listeners) || limit === 0 || listeners.length < limit) return;
  if (listeners.warned && !heldBack.has(event)) return;
  holdBackWarning(event, [...listeners, added].filter((each) => !own.has(each)).length <= limit);
};

/** Listens on `process` without using up the host's allowance of listeners. Returns the way to stop. */
export function listenToProcess(
  event: 'exit' | 'beforeExit' | 'newListener',
  listener: Listener,
  add: 'on' | 'prependListener' = 'on',
): () => void {
  if (own.size === 0) emitter.on('newListener', beforeNewListener);
  own.add(beforeNewListener).add(listener);
  emitter[add](event, listener);
  return () => {
    emitter.off(event, listener);
    if (!own.delete(listener) || own.size > 1) return;
    own.clear();
    emitter.off('newListener', beforeNewListener);
    for (const held of heldBack) holdBackWarning(held, false);
  };
}
