import { currentLoop } from '../../host/active-run.ts';
import { currentAllow, refusal } from '../../host/policy.ts';
import { intercept } from '../../host/replace.ts';
import { callBack } from '../../loop/call-back.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import type { NativeHandle } from '../../node/native-types.ts';
import { captureContext } from '../native.ts';

type Signal = NativeHandle & { onsignal(signum: number): void };

/** Node keeps one handle for each signal that has listeners, and it may outlive a run. */
const listening = new Map<number, { handle: Signal; deliver: (loop: Loop) => void }>();

function listen(handle: Signal, signum: number): void {
  const owner = currentLoop();
  const context = captureContext();
  const emit = handle.onsignal.bind(handle, signum);
  const deliver = (loop: Loop) => {
    const run = () => listening.get(signum)?.handle === handle && (loop === owner ? callBack(context, emit) : emit());
    loop.ready({ stream: handle, code: 'signal', io: 'process', run });
  };
  listening.set(signum, { handle, deliver });
  if (owner) handle.onsignal = () => (owner.hasStopped ? emit() : deliver(owner));
}

/** A signal enters at a poll. One that the process sends to itself goes there directly, so time cannot skip past it. */
export function installSignals(): void {
  const { prototype } = nativeBinding('signal_wrap').Signal;
  intercept<Signal>(prototype, 'start', (handle, [signum], start) => {
    listen(handle, signum as number);
    return start();
  });
  intercept<Signal>(prototype, 'close', (handle, _args, close) => {
    for (const [signum, entry] of listening) if (entry.handle === handle) listening.delete(signum);
    return close();
  });
  intercept(process, '_kill', (_process, [pid, signum], kill) => {
    const isToSelf = Number(pid) === process.pid;
    if (!isToSelf && signum !== 0 && currentAllow()?.childProcesses === false) {
      throw refusal('childProcesses', `process.kill would signal process ${Number(pid)}`);
    }
    const loop = currentLoop();
    const entry = isToSelf ? listening.get(signum as number) : undefined;
    if (!loop || !entry) return kill();
    entry.deliver(loop);
    return 0;
  });
}
