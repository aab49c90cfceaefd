import { readFileSync } from 'node:fs';
import { now } from '../clock.ts';
import type { LineWriter } from '../output/line-queue.ts';
import { canBeFull, writeLinesNow } from '../output/standard-stream.ts';
import { claim, newTicket, PENDING, RESULT, WRITE_LINES } from '../output/write-turn.ts';
import { SLOT } from '../shared-state.ts';
import type { WatchedThread } from './watched-thread.ts';

const PATIENCE_MS = 400;
const RETRY_MS = 250;
const LINES_AT_ONCE = 64;

/** Whether the main thread is asleep in a system call on its standard output or error. */
function hostIsWriting(): boolean {
  try {
    return /^\d+ 0x[12] /.test(readFileSync('/proc/self/syscall', 'latin1'));
  } catch {
    return false;
  }
}

/** Has the host write, and writes from this thread if the host is stuck. Neither ever waits for the stream. */
export function hostWriter(host: () => WatchedThread): LineWriter {
  const fullAt = { 1: 0, 2: 0 };
  let hostWasRefused = false;
  const write: LineWriter = async (fd, lines) => {
    const { port, state } = host();
    const ticket = newTicket();
    if (state.get(SLOT.inOwnWork) === 1 || state.lateMs(now()) < PATIENCE_MS) {
      port.send(WRITE_LINES, { fd, lines, ticket });
      await Atomics.waitAsync(ticket, RESULT, PENDING, PATIENCE_MS).value;
    }
    if (claim(ticket)) return hostWasRefused || hostIsWriting() ? 0 : writeLinesNow(fd, lines);
    await Atomics.waitAsync(ticket, RESULT, PENDING).value;
    const written = Atomics.load(ticket, RESULT);
    hostWasRefused = written === 0;
    return written;
  };
  return (fd, lines) => {
    if (!canBeFull(fd)) return writeLinesNow(fd, lines);
    if (now() - fullAt[fd] < RETRY_MS && host().state.get(SLOT.inOwnWork) === 0) return 0;
    return Promise.resolve(write(fd, lines.slice(0, LINES_AT_ONCE))).then((written) => {
      if (written === 0) fullAt[fd] = now();
      return written;
    });
  };
}
