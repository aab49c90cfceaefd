import { intercept, takeOver } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import { uvError } from '../../node/modules.ts';
import type { NativeMethod } from '../../node/native-types.ts';
import { real } from '../../node/real.ts';
import { NODE_TRAITS } from '../../node/versions.ts';
import { absolute } from './calls.ts';
import { answer, submitTrip } from './trips.ts';

const pathOf = new WeakMap<object, string>();
const closed = new WeakSet<object>();

/** Node 20 reports a failure in a last argument; later versions throw, and take any extra argument for a request. */
function callNow(method: NativeMethod, self: unknown, args: unknown[], path?: string): unknown {
  if (!NODE_TRAITS.dirCallsReportInArgument) return Reflect.apply(method, self, args);
  const failure: { errno?: number; path?: string } = { path };
  const result: unknown = Reflect.apply(method, self, [...args, undefined, failure]);
  if (failure.errno !== undefined) throw uvError(failure);
  return result;
}

/** `opendir`, and the reads of the `Dir` that it gives. */
export function installDirectories(): void {
  const binding = nativeBinding('fs_dir');
  const { prototype } = binding.DirHandle;
  intercept(prototype, 'close', (handle, _args, original) => (closed.add(handle), original()));
  const { close } = prototype;

  function openFolders(loop: Loop): Set<object> {
    const handles = new Set<object>();
    loop.onStop(() => {
      for (const handle of handles) if (!closed.has(handle)) callNow(close, handle, []);
      // Closing one twice would free its memory twice.
      for (const handle of handles) Object.assign(handle, { read: readNothing, close: closeNothing });
    });
    return handles;
  }

  function trip(loop: Loop, code: string, path: string | undefined, request: unknown, work: () => unknown) {
    const access = { paths: path ? [path] : [], writes: false };
    return answer(request, (done) => submitTrip(loop, { code, access, work, done }));
  }

  takeOver(binding, 'opendir', (loop, args, self, original) => {
    if (!args[2]) return Reflect.apply(original, self, args);
    const path = absolute(args[0]);
    return trip(loop, 'fs.opendir', path, args[2], () => {
      const handle = callNow(original, self, args.slice(0, 2), String(args[0])) as object;
      pathOf.set(handle, path);
      loop.local(openFolders).add(handle);
      return handle;
    });
  });
  takeOver(prototype, 'read', (loop, args, self, original) => {
    if (!args[2]) return Reflect.apply(original, self, args);
    return trip(loop, 'dir.read', pathOf.get(self as object), args[2], () => callNow(original, self, args.slice(0, 2)));
  });
  takeOver(prototype, 'close', (loop, args, self, original) => {
    if (!args[0]) return Reflect.apply(original, self, args);
    return trip(loop, 'dir.close', undefined, args[0], () => {
      loop.local(openFolders).delete(self as object);
      callNow(original, self, []);
    });
  });
}

function readNothing(_encoding: unknown, _count: unknown, request: unknown): null {
  if (request) void answer(request, (settle) => real.nextTick(settle, null, null));
  return null;
}

function closeNothing(request: unknown): void {
  if (request) void answer(request, (settle) => real.nextTick(settle, null));
}
