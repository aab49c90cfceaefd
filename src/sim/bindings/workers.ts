import { shadow } from '../host/replace.ts';
import type { Loop } from '../loop/loop.ts';
import { forReal } from '../node/real.ts';
import { otherThreads, type OtherThread } from './other-threads.ts';

interface NativeWorker {
  loopIdleTime(): number;
  stopThread(): void;
}

/** Takes over the native handle of a worker that is being constructed. */
export function adoptWorker(loop: Loop, resource: object): void {
  const native = resource as NativeWorker;
  const others = loop.local(otherThreads);
  loop.coverage.outside ??= 'a worker thread';
  const firstPort = others.portCount;
  const handle = loop.open('a worker thread', { outside: 'paced' });
  const thread: OtherThread = {
    ports: [],
    idleMs: () => native.loopIdleTime(),
    exit: undefined,
  };
  let onExit: ((...args: unknown[]) => void) | null = null;

  const exited = (...args: unknown[]) => {
    thread.exit = () => {
      handle.close();
      onExit?.(...args);
    };
    for (const port of thread.ports) port.collect();
    others.arrived(thread);
  };
  Object.defineProperty(native, 'onexit', {
    get: () => exited,
    set(listener: typeof onExit) {
      onExit = listener;
    },
  });

  shadow(native, 'startThread', (start) => {
    thread.ports = [...others.ports].filter(({ order }) => order >= firstPort);
    others.threads.add(thread);
    others.expectAnswers();
    loop.onStop(() => forReal(() => native.stopThread()));
    return start();
  });
  shadow(native, 'stopThread', (stop) => {
    // A thread that is being stopped is not idle, whatever it looks like.
    thread.idleMs = () => -1;
    others.expectAnswers();
    return stop();
  });
  shadow(native, 'ref', (ref) => (handle.ref(), ref()));
  shadow(native, 'unref', (unref) => (handle.unref(), unref()));
}
