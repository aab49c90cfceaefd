export type WritingSocket = { _handle?: object | null; _isStdio?: boolean; server?: unknown; writableLength: number };
type Touch = (this: WritingSocket) => void;

/**
 * Tells `onWrite` of each write to a socket, and returns the way to stop. Async hooks hear nothing of a write that
 * completes at once, as most do. Each one calls `_unrefTimer`, which returns before the write begins, so a wrapper
 * around it is in no stack trace of the host's.
 */
export function watchSocketWrites(onWrite: (socket: WritingSocket, wrapper: Touch) => void): () => void {
  const prototype = process.getBuiltinModule('node:net').Socket.prototype as unknown as { _unrefTimer?: Touch };
  const original = prototype._unrefTimer;
  if (!original) return () => {};
  let listener: typeof onWrite | undefined = onWrite;
  function _unrefTimer(this: WritingSocket): void {
    // Reads call it too.
    if (listener && this.writableLength > 0) listener(this, _unrefTimer);
    original?.call(this);
  }
  // `Reflect.set` does not throw where the prototype is frozen.
  Reflect.set(prototype, '_unrefTimer', _unrefTimer);
  return () => {
    listener = undefined;
    if (prototype._unrefTimer === _unrefTimer) Reflect.set(prototype, '_unrefTimer', original);
  };
}
