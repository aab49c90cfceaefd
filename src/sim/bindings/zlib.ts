import { currentLoop } from '../loop/current.ts';
import type { Loop } from '../loop/loop.ts';
import { internalBinding } from '../internals.ts';
import { intercept, type NativeMethod } from './native.ts';

interface Engine {
  onerror: NativeMethod;
  writeSync: NativeMethod;
  close(): void;
}

/** What each engine calls when a piece of work is done. It is given to `init` and cannot be read back. */
const callbacks = new WeakMap<Engine, NativeMethod>();
/** Engines with a job in the virtual pool, and whether each is to be closed after it. */
const busy = new WeakMap<Engine, { closeAfter: boolean }>();

/** From a fast machine that only copies to a slow one that compresses hard. */
const MS_PER_BYTE = { least: 1e-7, most: 1e-4 };

/** The native engine would report a failure at once, so that call is kept for the poll phase. */
function runNow(engine: Engine, args: unknown[]): unknown[] | undefined {
  const { onerror } = engine;
  let failure: unknown[] | undefined;
  engine.onerror = (...details) => (failure = details);
  engine.writeSync(...args);
  engine.onerror = onerror;
  return failure;
}

function submit(loop: Loop, engine: Engine, args: unknown[], callback: NativeMethod, name: string): void {
  const state = { closeAfter: false };
  const [, , , inputBytes, , , outputBytes] = args as number[];
  busy.set(engine, state);
  loop.pool.submit({
    label: name,
    io: 'zlib',
    // A job ends when the output buffer is full, however much input is left.
    cost: { minMs: Math.min(inputBytes!, outputBytes!) * MS_PER_BYTE.least, maxMs: inputBytes! * MS_PER_BYTE.most },
    work: () => runNow(engine, args),
    done(error, failure) {
      busy.delete(engine);
      if (error) throw error;
      if (failure) engine.onerror(...failure);
      else callback.call(engine);
      if (state.closeAfter) engine.close();
    },
  });
}

/** Each piece that a zlib, Brotli or Zstandard stream hands to the pool is one job. */
export function installZlib(): void {
  for (const [name, Engine] of Object.entries(internalBinding<Record<string, { prototype?: object }>>('zlib'))) {
    const { prototype } = Engine;
    if (!prototype || !('writeSync' in prototype)) continue;
    const label = name === 'Zlib' ? 'zlib' : `zlib (${name})`;
    intercept<Engine>(prototype, 'init', (engine, args, original) => {
      callbacks.set(engine, args.find((arg) => typeof arg === 'function') as NativeMethod);
      return original();
    });
    intercept<Engine>(prototype, 'write', (engine, args, original) => {
      const loop = currentLoop();
      const callback = callbacks.get(engine);
      return loop && callback ? submit(loop, engine, args, callback, label) : original();
    });
    intercept<Engine>(prototype, 'close', (engine, _args, original) => {
      const state = busy.get(engine);
      if (state) state.closeAfter = true;
      else original();
    });
  }
}
