import { currentLoop } from '../../host/active-run.ts';
import { intercept, interceptIfPresent, takeOver } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { errno, nativeBinding } from '../../node/bindings.ts';
import type { NativeFileHandle, NativeStream } from '../../node/native-types.ts';
import { readOf, reportRead } from '../net/stream-base.ts';
import { closedByRun, forgetDescriptor } from './descriptors.ts';
import { filesOf } from './files.ts';
import { answer, codeOf, submitTrip } from './trips.ts';

type Streaming = NativeFileHandle & Pick<NativeStream, 'onread'>;

const READ_BYTES = 64 * 1024;

const streams = new WeakMap<object, { isReading: boolean; isBusy: boolean }>();

/** Node 20's `readableWebStream` has the native handle read by itself, a trip at a time. */
function readOn(loop: Loop, handle: Streaming): void {
  const state = streams.get(handle)!;
  if (!state.isReading || state.isBusy || handle.fd < 0) return;
  state.isBusy = true;
  const files = filesOf(loop);
  const args = [handle.fd, Buffer.allocUnsafe(READ_BYTES), 0, READ_BYTES, -1] as const;
  submitTrip(loop, {
    code: 'fs.read',
    access: files.accessOf('read', [...args]),
    work: () => files.work('read', [...args]) as number,
    done(error, count) {
      state.isBusy = false;
      const end = (error as NodeJS.ErrnoException | null)?.errno ?? (count === 0 ? errno('EOF') : undefined);
      if (end) state.isReading = false;
      reportRead(handle, handle.onread, readOf(end ?? new Uint8Array(args[1].subarray(0, count))));
      readOn(loop, handle);
    },
  });
}

/** The native object behind a `FileHandle`. Its other methods go through the binding's functions. */
export function installFileHandles(): void {
  const prototype = nativeBinding('fs').FileHandle.prototype as Pick<NativeStream, 'readStart' | 'readStop'>;
  intercept<NativeFileHandle>(prototype, 'close', (handle, _args, close) => {
    if (closedByRun.has(handle)) return Promise.resolve();
    const loop = currentLoop();
    const { fd } = handle;
    if (!loop || fd < 0) return (forgetDescriptor(fd), close());
    // From here on the number is the run's to close.
    const files = filesOf(loop);
    const code = codeOf('close', files.open.get(fd)?.partOf);
    handle.releaseFD();
    files.open.set(fd, { path: '', mayBlock: false });
    return answer(nativeBinding('fs').kUsePromises, (done) =>
      submitTrip(loop, { code, work: () => files.call('close', [fd]), done }),
    );
  });
  interceptIfPresent<NativeFileHandle>(
    prototype,
    'closeSync',
    (handle, _args, close) => (forgetDescriptor(handle.fd), close()),
  );
  for (const name of ['readStart', 'readStop'] as const) {
    takeOver(prototype, name, (loop, _args, self) => {
      const handle = self as Streaming;
      const state = streams.get(handle) ?? { isReading: false, isBusy: false };
      streams.set(handle, Object.assign(state, { isReading: name === 'readStart' }));
      readOn(loop, handle);
      return 0;
    });
  }
}
