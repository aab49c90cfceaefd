import { callBack } from '../../loop/call-back.ts';
import type { Loop } from '../../loop/loop.ts';
import { forReal } from '../../node/real.ts';
import { captureContext } from '../native.ts';

/** Real work whose end is up to someone else. Virtual time runs at real speed meanwhile; the end enters at a poll. */
export function awaitReal<T>(loop: Loop, code: string, outcome: Promise<T>, done: (result: T) => void): void {
  const handle = loop.open(code, { outside: 'paced' });
  const context = captureContext();
  loop.coverage.outside ??= `a real ${code}`;
  void forReal(() =>
    outcome.then((result) => {
      if (loop.hasStopped) return;
      const run = () => {
        handle.close();
        callBack(context, () => done(result));
      };
      loop.ready({ stream: handle, code, io: 'process', site: handle.site, run });
    }),
  );
}
