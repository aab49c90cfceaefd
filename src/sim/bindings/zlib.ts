import { currentLoop } from '../host/active-run.ts';
import { intercept } from '../host/replace.ts';
import type { Loop } from '../loop/loop.ts';
import { nativeBinding } from '../node/bindings.ts';
import type { NativeMethod } from '../node/native-types.ts';
import { noteRealJob } from '../node/real-work.ts';

interface ZlibHandle {
  onerror: NativeMethod;
  writeSync: NativeMethod;
  close(): void;
}

/** What each handle calls when a piece of work is done. It is given to `init` and cannot be read back. */
const callbacks = new WeakMap<ZlibHandle, NativeMethod>();
/** Handles with a job in the virtual pool, and whether each is to be closed after it. */
const busy = new WeakMap<ZlibHandle, { closeAfter: boolean }>();

/** From a fast machine that only copies to a slow one that compresses hard. */
const MS_PER_BYTE = { least: 1e-7, most: 1e-4 };

/** The native handle would report a failure at once, so that call is kept for the poll phase. */
function runNow(handle: ZlibHandle, args: unknown[]): unknown[] | undefined {
  const { onerror } = handle;
  let failure: unknown[] | undefined;
  handle.onerror = (...details) => (failure = details);
  handle.writeSync(...args);
  handle.onerror = onerror;
  return failure;
}

function submit(loop: Loop, handle: ZlibHandle, args: unknown[], callback: NativeMethod, name: string): void {
  const state = { closeAfter: false };
  const [, , , inputBytes, , , outputBytes] = args as number[];
  busy.set(handle, state);
  loop.pool.submit({
    code: name,
    io: 'zlib',
    // A job ends when the output buffer is full, however much input is left.
    cost: { minMs: Math.min(inputBytes!, outputBytes!) * MS_PER_BYTE.least, maxMs: inputBytes! * MS_PER_BYTE.most },
    work: () => runNow(handle, args),
    done(error, failure) {
      busy.delete(handle);
      if (error) throw error;
      if (failure) handle.onerror(...failure);
      else callback.call(handle);
      if (state.closeAfter) handle.close();
    },
  });
}

/** Each piece that a zlib, Brotli or Zstandard stream hands to the pool is one job. */
export function installZlib(): void {
  for (const [name, { prototype }] of Object.entries(nativeBinding('zlib'))) {
    if (!prototype || !('writeSync' in prototype)) continue;
    const code = name === 'Zlib' ? 'zlib' : `zlib (${name})`;
    intercept<ZlibHandle>(prototype, 'init', (handle, args, original) => {
      callbacks.set(handle, args.find((arg) => typeof arg === 'function') as NativeMethod);
      return original();
    });
    intercept<ZlibHandle>(prototype, 'write', (handle, args, original) => {
      const loop = currentLoop();
      const callback = callbacks.get(handle);
      if (!loop) noteRealJob();
      return loop && callback ? submit(loop, handle, args, callback, code) : original();
    });
    intercept<ZlibHandle>(prototype, 'close', (handle, _args, original) => {
      const state = busy.get(handle);
      if (state) state.closeAfter = true;
      else original();
    });
  }
}
