import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import type { Report } from './report.ts';

/** Part of the socket's name, so that releases that report differently never meet. */
const PROTOCOL = 1;
const GREETING_TIMEOUT_MS = 5000;
const MAX_MEMBERS = 1024;
/** A holder that has stopped reading must not make its members grow. */
const MAX_UNSENT_BYTES = 1 << 20;

const net = () => process.getBuiltinModule('node:net');

/**
 * Processes that share a status port are a family, named after the process they descend from. Whoever first
 * listens on the family's local socket holds the port, and the others report to it over that socket.
 */
export type Family = { pid: number; port: number };

function addressOf({ pid, port }: Family): string {
  const name = `loopscope-${PROTOCOL}-${pid}-${port}`;
  // An abstract socket needs no writable folder, and leaves nothing behind.
  if (process.platform === 'linux') return `\0${name}`;
  return process.platform === 'win32' ? `\\\\.\\pipe\\${name}` : `/tmp/${name}.sock`;
}

function readProc(pid: number, file: string, encoding: BufferEncoding): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, encoding);
  } catch {
    return '';
  }
}

/** Anyone can reach an abstract socket, but only the same user can read this file, which holds random addresses. */
const greetingOf = ({ pid }: Family) => `${readProc(pid, 'auxv', 'base64')}\n`;

/** Nearest first. Without /proc, only the parent. */
export function ancestors(): number[] {
  const pids = [];
  for (let pid = process.ppid; pid > 0; pid = Number(/^PPid:\s*(\d+)/m.exec(readProc(pid, 'status', 'utf8'))?.[1])) {
    pids.push(pid);
  }
  return pids;
}

/** A connection to the family's holder, or undefined if it has none. */
export async function join(family: Family): Promise<Socket | undefined> {
  const address = addressOf(family);
  const socket = net().connect(address);
  try {
    await once(socket, 'connect');
  } catch (error) {
    // A holder that was killed leaves its socket file.
    const stale = address.startsWith('/') && (error as NodeJS.ErrnoException).code === 'ECONNREFUSED';
    if (stale) rmSync(address, { force: true });
    return undefined;
  }
  socket.on('error', () => socket.destroy()).resume();
  socket.write(greetingOf(family));
  return socket;
}

export function send(socket: Socket, report: Report): void {
  if (socket.writableLength < MAX_UNSENT_BYTES) socket.write(`${JSON.stringify(report)}\n`);
}

export type Members = { receive(member: Socket, report: Report): void; leave(member: Socket): void };

/** Becomes the family's holder. Rejects with EADDRINUSE if another process got there first. */
export async function lead(family: Family, members: Members): Promise<Server> {
  const greeting = greetingOf(family);
  const server = net().createServer((socket) => {
    socket.on('error', () => socket.destroy()).on('close', () => members.leave(socket));
    socket.setEncoding('utf8').setTimeout(GREETING_TIMEOUT_MS, () => socket.destroy());
    socket.once('data', (first: string) => {
      if (first.startsWith(greeting)) readReports(socket.setTimeout(0), first.slice(greeting.length), members);
      else socket.destroy();
    });
  });
  server.maxConnections = MAX_MEMBERS;
  await once(server.listen({ path: addressOf(family), exclusive: true }), 'listening');
  // A failed accept, as when descriptors run out, passes.
  return server.on('error', () => {});
}

function readReports(socket: Socket, first: string, members: Members): void {
  let partial = '';
  function read(chunk: string): void {
    const lines = (partial + chunk).split('\n');
    partial = lines.pop() ?? '';
    try {
      for (const line of lines) members.receive(socket, JSON.parse(line));
      if (partial.length > MAX_UNSENT_BYTES) socket.destroy();
    } catch {
      socket.destroy();
    }
  }
  read(first);
  socket.on('data', read);
}
