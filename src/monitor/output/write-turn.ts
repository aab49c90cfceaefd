import { topic } from '../port.ts';
import type { StreamFd } from './standard-stream.ts';

/**
 * The watchdog asks the host to write its lines, as only the host knows that none of its own is half written.
 * `ticket` is shared memory: whichever thread first claims it writes, and the host leaves the result in it.
 */
export const WRITE_LINES = topic<{ fd: StreamFd; lines: Uint8Array[]; ticket: Int32Array }>('write-lines');

export const RESULT = 1;
export const PENDING = -2;

export function newTicket(): Int32Array {
  return new Int32Array(new SharedArrayBuffer(8)).fill(PENDING);
}

export const claim = (ticket: Int32Array): boolean => Atomics.exchange(ticket, 0, 0) === PENDING;
