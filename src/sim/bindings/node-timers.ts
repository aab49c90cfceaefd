import type { Loop } from '../loop/loop.ts';
import { real } from '../node/real.ts';
import { Immediate, Timeout } from './timer-objects.ts';

/** A real timer with this duration never fires in practice. */
const PARKED_MS = 2 ** 31 - 1;

interface NodeTimeout extends NodeJS.Timeout {
  _idleTimeout: number;
  _repeat: number | null | undefined;
  _timerArgs: unknown[] | undefined;
  _destroyed: boolean;
}

interface NodeImmediate extends NodeJS.Immediate {
  _argv: unknown[] | undefined;
}

const adoptedTimers = (loop: Loop): Set<NodeTimeout> => {
  const timers = new Set<NodeTimeout>();
  loop.onStop(() => {
    for (const timer of timers) real.clearTimeout(timer);
  });
  return timers;
};

/** Sends `ref`, `unref` and `hasRef` to the virtual twin. */
function forwardReferences(from: object, twin: Timeout | Immediate): void {
  const method = (value: () => unknown) => ({ value, configurable: true, writable: true });
  Object.defineProperties(from, {
    ref: method(() => (twin.ref(), from)),
    unref: method(() => (twin.unref(), from)),
    hasRef: method(() => twin.hasRef()),
  });
}

/** The hook runs inside Node's constructor. Node then reads `_idleTimeout` once, to put the timer in a list. */
export function adoptTimeout(loop: Loop, timer: NodeTimeout): void {
  const adopted = loop.local(adoptedTimers);
  const fire = () => {
    if (!timer._repeat) adopted.delete(timer);
    timer._onTimeout(...(timer._timerArgs ?? []));
  };
  const twin = new Timeout(loop, fire, timer._idleTimeout, undefined, Boolean(timer._repeat));
  if (!timer.hasRef()) twin.unref();
  // Node 26 would reuse a socket's cleared timer if this were null, behind the back of the twin.
  timer._repeat ??= undefined;
  (Object.getPrototypeOf(timer) as NodeTimeout).unref.call(timer);
  forwardReferences(timer, twin);
  let isListed = false;
  Object.defineProperties(timer, {
    refresh: { value: () => (twin.refresh(), timer), configurable: true, writable: true },
    _idleTimeout: {
      get() {
        if (isListed) return twin._idleTimeout;
        isListed = true;
        // Taking it out of Node's list again lets it be collected.
        queueUnlisting(timer);
        return PARKED_MS;
      },
      set(ms: number) {
        twin._idleTimeout = ms;
      },
    },
    _destroyed: {
      get: () => twin.callback === null,
      set(destroyed: boolean) {
        if (!destroyed) return;
        twin.close();
        adopted.delete(timer);
      },
    },
  });
  adopted.add(timer);
}

interface Linked {
  _idleNext: Linked | null;
  _idlePrev: Linked | null;
}

let lastListed: Linked | undefined;

/** Node lists a timer after the hook has returned, so each is taken out when the next one comes. */
function queueUnlisting(timer: NodeTimeout): void {
  const previous = lastListed;
  lastListed = timer as unknown as Linked;
  if (!previous) return;
  if (previous._idleNext) previous._idleNext._idlePrev = previous._idlePrev;
  if (previous._idlePrev) previous._idlePrev._idleNext = previous._idleNext;
  previous._idleNext = previous._idlePrev = null;
}

/** The real immediate stays in Node's queue, where it finds nothing to do. */
export function adoptImmediate(loop: Loop, immediate: NodeImmediate): void {
  const twin = new Immediate(loop, (immediate._onImmediate as () => void).bind(immediate), immediate._argv ?? []);
  forwardReferences(immediate, twin);
  let hasRunForReal = false;
  const skip = () => void (hasRunForReal = true);
  Object.defineProperty(immediate, '_onImmediate', {
    get: () => skip,
    // Node empties this field after a run, and in `clearImmediate`.
    set() {
      if (!hasRunForReal) twin[Symbol.dispose]();
    },
  });
}
