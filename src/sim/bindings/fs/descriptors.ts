import { constants } from 'node:fs';
import { devNull } from 'node:os';
import type { Loop } from '../../loop/loop.ts';
import type { NativeFileHandle } from '../../node/native-types.ts';
import { rawFs } from './calls.ts';

interface OpenFile {
  readonly path: string;
  /** A named pipe, whose reads and writes wait for another process. */
  readonly mayBlock: boolean;
  handle?: NativeFileHandle;
  /** The call that opened it for its own use, such as `readFile`. */
  partOf?: string;
}

/** No process has this descriptor, so using it gives `EBADF`. */
export const CLOSED_FD = 2 ** 31 - 1;

/**
 * An object that outlives its run, such as a logger, still holds the number of a descriptor that was closed under it.
 * If another file got that number, the logger would write into it. So the number stays taken, by the null device,
 * until a whole run has passed without using it. The value says whether it has been used.
 */
const retired = new Map<number, boolean>();

/** Closing one of these again is no error. */
export const closedByRun = new WeakSet<NativeFileHandle>();

export function isRetired(fd: number): boolean {
  if (!retired.has(fd)) return false;
  retired.set(fd, true);
  return true;
}

function closeQuietly(fd: number): void {
  try {
    rawFs('close', fd);
  } catch {
    // Something that the simulation does not see, such as a socket made from the descriptor, has closed it.
  }
}

/** `open` gives the lowest free number, so the lower ones have to be filled first. */
function reserve(fds: number[]): void {
  const wanted = new Set(fds);
  const highest = fds.reduce((a, b) => Math.max(a, b));
  const fillers: number[] = [];
  for (let fd = -1; fd < highest; ) {
    fd = rawFs('open', devNull, constants.O_RDONLY, 0) as number;
    if (wanted.has(fd)) retired.set(fd, false);
    else fillers.push(fd);
  }
  fillers.forEach(closeQuietly);
}

function closeLeftovers(files: Map<number, OpenFile>): void {
  for (const [fd, wasUsed] of retired) {
    if (wasUsed) retired.set(fd, false);
    else if (retired.delete(fd)) closeQuietly(fd);
  }
  for (const [fd, { handle }] of files) {
    // It has been transferred to another thread.
    if (handle && handle.fd !== fd && files.delete(fd)) continue;
    if (handle) closedByRun.add(handle);
    handle?.releaseFD();
    closeQuietly(fd);
  }
  if (files.size > 0) reserve([...files.keys()]);
  files.clear();
}

let lastRun: Map<number, OpenFile> | undefined;

/** The files that a run has open, which are closed when it ends. */
export function openFiles(loop: Loop): Map<number, OpenFile> {
  const files = new Map<number, OpenFile>();
  lastRun = files;
  loop.onStop(() => closeLeftovers(files));
  return files;
}

/** The descriptor is being closed, or has gone to a socket that will close it. */
export function forgetDescriptor(fd: number): void {
  lastRun?.delete(fd);
  retired.delete(fd);
}
