// A database pool that outlives a run keeps the idle connections that the run opened. Closing those would hand the
// next run a dead one; leaving all open would leak those that a test forgot. So an idle connection is parked, deaf
// and unable to hold the process open, and closed once the garbage collector shows that nothing can use it again.
import { runInNewContext } from 'node:vm';
import { ownerKey } from '../../node/bindings.ts';
import type { NativeStream } from '../../node/native-types.ts';
import { forReal, real } from '../../node/real.ts';

type Slots = Record<symbol, object | undefined>;

const SWEEP_AFTER_MS = 20;
const SWEEP_AT_COUNT = 16;

const parked = new Map<NativeStream, WeakRef<object>>();
const readers = new WeakMap<object, NativeStream['onread']>();
/** Those that have been used again are in a pool, and are not worth a collection. */
const reused = new WeakSet<NativeStream>();
let newcomers = 0;
let timer: NodeJS.Timeout | undefined;
let collectGarbage: (() => void) | undefined;

function sweep(): void {
  newcomers = 0;
  if (!collectGarbage) {
    process.getBuiltinModule('node:v8').setFlagsFromString('--expose-gc');
    collectGarbage = runInNewContext('gc') as () => void;
  }
  collectGarbage();
  for (const [native, owner] of parked) if (!owner.deref() && parked.delete(native)) native.close();
}

/** An open native handle is never collected, so its links to the socket are cut. */
export function park(native: NativeStream): void {
  const slots = native as unknown as Slots;
  const owner = slots[ownerKey()]!;
  native.readStop();
  readers.set(owner, native.onread);
  native.onread = () => undefined;
  slots[ownerKey()] = undefined;
  parked.set(native, new WeakRef(owner));
  if (reused.has(native)) return;
  if (++newcomers === SWEEP_AT_COUNT) real.setImmediate(sweep);
  real.clearTimeout(timer);
  timer = real.setTimeout(sweep, SWEEP_AFTER_MS).unref();
}

/** Call before any use of a handle. */
export function unpark(native: NativeStream): void {
  const owner = parked.get(native)?.deref();
  if (!owner) return;
  parked.delete(native);
  reused.add(native);
  (native as unknown as Slots)[ownerKey()] = owner;
  native.onread = readers.get(owner)!;
  forReal(() => native.readStart());
}

/** Whether a run opened it, though an earlier one. */
export const wasParked = (native: NativeStream): boolean => reused.has(native);
