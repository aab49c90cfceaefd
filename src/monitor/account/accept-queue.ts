import { closeSync, openSync, readSync } from 'node:fs';

const READINGS = 1024;
const [PORT, IS_IPV6, ACCEPTED, WANTED_UNTIL, COUNT, FIRST_READING] = [0, 1, 2, 3, 4, 5];
const WANTED_FOR_MS = 500;
const READ_EVERY_MS = 50;
/** Listening sockets come first in the kernel's table. */
const TABLE_BYTES = 4096;

export type ServerHandle = { getsockname?(into: object): number };
/** By `at`, this many connections had reached the server. */
export type ArrivalCount = { at: number; arrived: number };

/** How many connections wait on a listening port, on Linux. */
function queueLength(port: number, isIpv6: boolean): number | null {
  const hexPort = port.toString(16).toUpperCase().padStart(4, '0');
  const table = Buffer.allocUnsafe(TABLE_BYTES);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(isIpv6 ? '/proc/net/tcp6' : '/proc/net/tcp', 'r');
    const text = table.toString('latin1', 0, readSync(descriptor, table));
    const [only, ...others] = text.matchAll(new RegExp(`:${hexPort} 0+:0000 0A \\w{8}:(\\w{8})`, 'g'));
    return only && others.length === 0 ? Number.parseInt(only[1] as string, 16) : null;
  } catch {
    return null;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/**
 * A busy loop accepts one connection a turn, and the rest can wait in the kernel for seconds. While they do, the
 * watchdog reads how many wait. They are accepted in order, so that tells the watched thread when each one came.
 */
export class AcceptQueue {
  readonly buffer: SharedArrayBuffer;
  readonly #shared: Float64Array;
  #listener: WeakRef<ServerHandle> | undefined;

  constructor(buffer = new SharedArrayBuffer((FIRST_READING + READINGS * 2) * 8)) {
    this.buffer = buffer;
    this.#shared = new Float64Array(buffer);
  }

  /** Returns the connection's number. Only the latest server to have had a queue is counted. */
  accepted(listener: ServerHandle, hasQueue: boolean, at: number): number | null {
    const shared = this.#shared;
    if (this.#listener?.deref() !== listener) {
      const address: { port?: number; family?: string } = {};
      if (hasQueue) listener.getsockname?.(address);
      if (!address.port) return null;
      this.#listener = new WeakRef(listener);
      shared[PORT] = address.port;
      shared[IS_IPV6] = Number(address.family === 'IPv6');
      shared[COUNT] = 0;
    }
    if (hasQueue) shared[WANTED_UNTIL] = at + WANTED_FOR_MS;
    return (shared[ACCEPTED] = this.#get(ACCEPTED) + 1);
  }

  /** When a connection came, if a reading saw it waiting. The queue was empty at `since`. */
  arrivalOf(connection: number, since: ArrivalCount): number | null {
    let after: ArrivalCount | undefined;
    let before = since;
    for (let count = this.#get(COUNT), oldest = Math.max(0, count - READINGS + 8); count > oldest; count--) {
      const reading = this.#reading(count - 1);
      if (reading.at < since.at) break;
      if (reading.arrived < connection) {
        before = reading;
        break;
      }
      after = reading;
    }
    if (!after) return null;
    return (
      before.at + ((after.at - before.at) * (connection - before.arrived - 0.5)) / (after.arrived - before.arrived)
    );
  }

  /** For the watchdog. */
  read(at: number): void {
    const count = this.#get(COUNT);
    if (at > this.#get(WANTED_UNTIL) || (count > 0 && at - this.#reading(count - 1).at < READ_EVERY_MS)) return;
    const accepted = this.#get(ACCEPTED);
    const waiting = queueLength(this.#get(PORT), this.#get(IS_IPV6) === 1);
    if (waiting === null) return;
    this.#shared.set([at, accepted + waiting], FIRST_READING + (count % READINGS) * 2);
    this.#shared[COUNT] = count + 1;
  }

  #get(index: number): number {
    return this.#shared[index] as number;
  }

  #reading(index: number): ArrivalCount {
    const start = FIRST_READING + (index % READINGS) * 2;
    return { at: this.#get(start), arrived: this.#get(start + 1) };
  }
}
