// Work that V8 does on threads of its own. No async hook sees it, so without this it would be lost silently.
import { unsupported } from '../host/policy.ts';
import { takeOver } from '../host/replace.ts';
import type { Loop } from '../loop/loop.ts';
import { forReal } from '../node/real.ts';

type Start = (...args: unknown[]) => Promise<unknown>;

const COMPILE_TIME = { minMs: 0, maxMs: 50 };

/** The loop stands still until the real work ends, and then lets the result enter at a poll. */
export function inBackground(loop: Loop, code: string, start: () => Promise<unknown>): Promise<unknown> {
  const handle = loop.open(code);
  const work = forReal(start);
  const ended = forReal(() => Promise.allSettled([work]));
  return new Promise((resolve, reject) => {
    const run = () => {
      handle.close();
      void work.then(resolve, reject);
    };
    loop.beforePoll.push(() => ended);
    loop.ready({ stream: handle, code, io: 'worker', cost: COMPILE_TIME, run });
  });
}

export function installBackgroundWork(): void {
  const wasm = Reflect.get(globalThis, 'WebAssembly') as Record<string, Start> | undefined;
  for (const name of wasm ? ['compile', 'instantiate'] : []) {
    takeOver(wasm!, name, (loop, args, _, original) =>
      inBackground(loop, `WebAssembly.${name}`, () => original(...args)),
    );
  }
  // Another thread may end the wait, so it is real. If none does, it was a sleep.
  takeOver(Atomics, 'wait', (loop, args, _, original) => {
    const outcome = Reflect.apply(original, Atomics, args) as string;
    if (outcome === 'ok') loop.coverage.outside ??= 'another thread';
    if (outcome === 'timed-out') loop.clock.spend(Math.max(0, Number(args[3])));
    return outcome;
  });
  takeOver(Atomics, 'waitAsync', () => {
    throw unsupported('Atomics.waitAsync', 'Have the other thread post a message instead.');
  });
}
