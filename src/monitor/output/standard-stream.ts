import fs from 'node:fs';

// Captured at load, so that a host's patches and spies on `fs` do not hear the monitor.
const { closeSync, constants, fstatSync, openSync, readFileSync, writeSync } = fs;

export type StreamFd = 1 | 2;

/** What `writeNow` gives when the descriptor is closed, or now belongs to another file. */
export const GONE = -1;

function statOf(fd: number): fs.BigIntStats | null {
  try {
    return fstatSync(fd, { bigint: true });
  } catch {
    return null;
  }
}

const atStart = { 1: statOf(1), 2: statOf(2) };

/** The standard stream that a path such as `/dev/stdout` names. Opening one fails if it is a socket. */
export function streamNamedBy(path: string): StreamFd | null {
  const [, name] = /^\/(?:dev\/std(?=out|err)|dev\/fd\/|proc\/self\/fd\/)(out|err|1|2)$/.exec(path) ?? [];
  return name === undefined ? null : name === 'out' || name === '1' ? 1 : 2;
}

/** A file takes a write whole and at once. A pipe, a socket or a terminal may take part of it, or make the writer wait. */
export const canBeFull = (fd: StreamFd): boolean => atStart[fd]?.isFile() === false;

/** Writes as much as the stream takes without waiting, and returns how many bytes that was. It never throws. */
export function writeNow(fd: StreamFd, bytes: Uint8Array): number {
  const [before, stats] = [atStart[fd], statOf(fd)];
  if (!before || stats?.dev !== before.dev || stats.ino !== before.ino) return GONE;
  try {
    return process.platform === 'linux' && canBeFull(fd) && isBlocking(fd)
      ? writeWithoutBlocking(fd, bytes, stats)
      : writeSync(fd, bytes);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPIPE' ? GONE : 0;
  }
}

function isBlocking(fd: StreamFd): boolean {
  try {
    const [, flags = ''] = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, 'latin1')) ?? [];
    return (Number.parseInt(flags, 8) & constants.O_NONBLOCK) === 0;
  } catch (error) {
    // With no descriptor to spare, the line waits. With no /proc, there is no safer way to write it.
    if ((error as NodeJS.ErrnoException).code === 'EMFILE') throw error;
    return false;
  }
}

/** The host's own writes rely on the descriptor's mode, so this opens the stream a second time where it can. */
function writeWithoutBlocking(fd: StreamFd, bytes: Uint8Array, stats: fs.BigIntStats): number {
  let copy: number;
  try {
    copy = openSync(`/proc/self/fd/${fd}`, constants.O_WRONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  } catch {
    return stats.isCharacterDevice() ? writeSync(fd, bytes) : writeThroughHandle(fd, bytes);
  }
  try {
    return writeSync(copy, bytes);
  } finally {
    closeSync(copy);
  }
}

/** A socket cannot be opened again. libuv makes it non-blocking, here for one write, and never closes descriptors 0 to 2. */
function writeThroughHandle(fd: StreamFd, bytes: Uint8Array): number {
  const socket = new (process.getBuiltinModule('node:net').Socket)({ fd, readable: false, writable: true });
  try {
    return writeSync(fd, bytes);
  } finally {
    (socket as unknown as { _handle: { setBlocking(on: boolean): void } })._handle.setBlocking(true);
    socket.destroy();
  }
}

/** Writes whole lines until the stream is full. Returns the bytes written. */
export function writeLinesNow(fd: StreamFd, lines: readonly Uint8Array[]): number {
  let total = 0;
  for (const line of lines) {
    const written = writeNow(fd, line);
    if (written === GONE) return GONE;
    total += written;
    if (written < line.length) break;
  }
  return total;
}
