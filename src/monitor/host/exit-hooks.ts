import { listenToProcess } from './process-listener.ts';
import { wrapMethod } from './wrap-method.ts';

function endsThisProcess([pid, signal]: unknown[]): boolean {
  if (!signal || ![0, -1, process.pid, -process.pid].includes(Number(pid))) return false;
  const { signals } = process.getBuiltinModule('node:os').constants;
  return !Object.entries(signals).some(([name, number]) => number === signal && process.listenerCount(name) > 0);
}

const RESUMES = /^Debugger\.(?:resume|step|continueTo)/;

/**
 * Calls `leave` when a session on this thread ends a pause from inside it. Node would then wait for the watchdog's
 * session to end the pause too, for ever.
 */
export function beforeResuming(leave: () => void): () => void {
  return wrapMethod(process.getBuiltinModule('node:inspector').Session.prototype, 'post', (call, [method]) => {
    if (RESUMES.test(String(method))) leave();
    return call();
  });
}

/**
 * Calls `leave` before each way in which Node runs its exit hooks. With the watchdog still connected, Node would
 * print "Waiting for the debugger to disconnect...", and under --inspect it would wait for ever.
 * `mayReturn` says that the process might live on.
 */
export function beforeLeaving(leave: (mayReturn: boolean) => void): () => void {
  const undo = [
    listenToProcess('exit', () => leave(false)),
    wrapMethod(process, 'reallyExit', (call) => {
      leave(false);
      return call();
    }),
    wrapMethod(process, '_kill', (call, args) => {
      if (endsThisProcess(args)) leave(true);
      return call();
    }),
    wrapMethod(process, 'execve', (call) => {
      leave(true);
      return call();
    }),
    // A throw from an 'uncaughtException' listener ends the process without an 'exit' event.
    wrapMethod(process, '_fatalException', (call) => {
      let handled: unknown = false;
      try {
        handled = call();
        return handled;
      } finally {
        if (!handled) leave(false);
      }
    }),
  ];
  return () => {
    for (const restore of undo) restore();
  };
}
