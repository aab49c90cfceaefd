import { constants } from 'node:fs';
import { devNull } from 'node:os';
import type { Loop } from '../../loop/loop.ts';
import type { NativeFileHandle } from '../../node/native-types.ts';
import { rawFs } from './calls.ts';
import { statsOf } from './stats.ts';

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
 * until its holder closes it. The one that has gone longest without use comes first.
 */
const retired = new Set<number>();
const MAX_RETIRED = 65_536;
let maxRetired: number | undefined;

/** They may take up to half of the descriptors that the process can have. */
function retiredLimit(): number {
  const limits = statsOf('/proc/self/limits') ? String(rawFs('readFileUtf8', '/proc/self/limits', 0)) : '';
  return Math.min(MAX_RETIRED, Number(/open files\s+(\d+)/.exec(limits)?.[1] ?? 8192) / 2);
}

/** Closing one of these again is no error. */
export const closedByRun = new WeakSet<NativeFileHandle>();

export function isRetired(fd: number): boolean {
  if (!retired.delete(fd)) return false;
  retired.add(fd);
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
    if (wanted.has(fd)) retired.add(fd);
    else fillers.push(fd);
  }
  fillers.forEach(closeQuietly);
}

function closeLeftovers(files: Map<number, OpenFile>): void {
  for (const [fd, { handle }] of files) {
    // It has been transferred to another thread.
    if (handle && handle.fd !== fd && files.delete(fd)) continue;
    if (handle) closedByRun.add(handle);
    handle?.releaseFD();
    closeQuietly(fd);
  }
  if (files.size === 0) return;
  reserve([...files.keys()]);
  files.clear();
  maxRetired ??= retiredLimit();
  for (const fd of retired) {
    if (retired.size <= maxRetired) break;
    retired.delete(fd);
    closeQuietly(fd);
  }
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
