import { currentLoop } from '../../host/active-run.ts';
import { interceptIfPresent } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import { freshModule, internalModule, isLoaded } from '../../node/modules.ts';
import type { NativeFileHandle, NativeRequest } from '../../node/native-types.ts';
import { forReal } from '../../node/real.ts';
import { guardFileCall } from '../access/file-guard.ts';
import { holdCallback } from '../native.ts';
import { awaitReal } from '../outside/requests.ts';
import { wholeFileCaller } from './callers.ts';
import { absolute, FS_CALLS, type FsCall, keepOriginalFs, rawFs } from './calls.ts';
import { CLOSED_FD, forgetDescriptor, isRetired } from './descriptors.ts';
import { installDirectories } from './directories.ts';
import { filesOf } from './files.ts';
import { installFileHandles } from './handles.ts';
import { makeFolders } from './mkdir.ts';
import { statsOf, typeOf } from './stats.ts';
import { answer, codeOf, type Settle, submitTrip } from './trips.ts';
import { installWholeFileJobs } from './whole-files.ts';

const fs = process.getBuiltinModule('node:fs');

const STANDARD_INPUT = new Set<unknown>([0, '/dev/stdin', '/dev/fd/0', '/proc/self/fd/0']);

const isInteger = (value: unknown, most: number) =>
  typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= most;

/** The binding checks a few arguments itself, and throws before it starts anything. */
function isRejectedAtOnce(name: string, call: FsCall, args: unknown[]): boolean {
  if (name === 'access' || name === 'copyFile') return !isInteger(args[call.files.length] ?? 0, 7);
  const takesDescriptor = /^(f|write[BS]|read$|readB|close)/.test(name);
  return takesDescriptor && !isInteger(args[0], CLOSED_FD);
}

/** A named pipe or a terminal keeps a real thread waiting, and its answer comes when it comes. */
function waitForOtherSide(loop: Loop, name: string, code: string, args: unknown[], request: unknown, settle: Settle) {
  const start = () => rawFs(name, ...args);
  const outcome =
    request === nativeBinding('fs').kUsePromises
      ? forReal(() =>
          (start() as Promise<unknown>).then(
            (result) => [null, result],
            (error: unknown) => [error],
          ),
        )
      : holdCallback(request as NativeRequest, 'oncomplete', start);
  awaitReal(loop, code, outcome, ([error, result]) => {
    if (!error && name.startsWith('open')) {
      const handle = name === 'open' ? undefined : (result as NativeFileHandle);
      filesOf(loop).open.set(handle?.fd ?? (result as number), { path: absolute(args[0]), mayBlock: true, handle });
    }
    settle(error, result);
  });
}

function callInside(loop: Loop, name: string, call: FsCall, args: unknown[]): unknown {
  const files = filesOf(loop);
  const request = args[call.requestAt ?? args.length];
  if (name !== 'fstat' && STANDARD_INPUT.has(args[0]) && typeOf(statsOf(0)) !== fs.constants.S_IFREG)
    loop.coverage.outside ??= 'standard input';
  if (isRejectedAtOnce(name, call, args)) return rawFs(name, ...args);
  if (!request) {
    if (loop.pool.running.length > 0) loop.pool.beforeAccess(files.accessOf(name, args));
    return files.call(name, args);
  }
  const opens = call.flagsAt !== undefined;
  const partOf = opens ? wholeFileCaller() : files.open.get(args[0] as number)?.partOf;
  const code = codeOf(call.name ?? name, partOf);
  return answer(request, (done) => {
    if (name === 'mkdir' && args[2]) return makeFolders(loop, args[0], args[1], done);
    if (files.mayBlock(name, args)) return waitForOtherSide(loop, name, code, args, request, done);
    const work = () => {
      const result = files.work(name, args);
      if (opens) files.open.get(typeof result === 'number' ? result : (result as NativeFileHandle).fd)!.partOf = partOf;
      return result;
    };
    const quiet = partOf !== undefined && name !== 'close';
    submitTrip(loop, { code, quiet, access: files.accessOf(name, args), work, done });
  });
}

/** This module of Node's takes `read` and `close` out of the binding as it loads, which may have been before now. */
function refreshReadFile(): void {
  const id = 'internal/fs/read/context';
  if (!isLoaded(id)) return;
  const { read, close } = freshModule(id).prototype;
  Object.assign(internalModule(id).prototype, { read, close });
}

/**
 * All three forms of `fs` end in one binding. Each request to it becomes one job of the virtual pool, so Node's own
 * JavaScript decides how many trips a call takes, as it does on that version.
 */
export function installFs(): void {
  keepOriginalFs();
  for (const [name, call] of Object.entries(FS_CALLS)) {
    interceptIfPresent(nativeBinding('fs'), name, (_binding, args, original) => {
      if (name === 'close' && isRetired(args[0] as number)) forgetDescriptor(args[0] as number);
      if (typeof args[0] === 'number' && isRetired(args[0])) args[0] = CLOSED_FD;
      guardFileCall(name, call, args);
      const loop = currentLoop();
      if (loop) return callInside(loop, name, call, args);
      if (name === 'close') forgetDescriptor(args[0] as number);
      return original();
    });
  }
  refreshReadFile();
  installFileHandles();
  installDirectories();
  installWholeFileJobs();
}
