import { once } from 'node:events';
import { rmSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import { proveIdentity, verifierFor } from './membership.ts';
import type { ProcessReport } from './report.ts';

/** Part of the socket's name, so that releases that report differently never meet. */
const PROTOCOL = 2;
const GREETING_TIMEOUT_MS = 5000;
const MAX_MEMBERS = 1024;
/** A holder that has stopped reading must not make its members grow. */
const MAX_UNSENT_BYTES = 1 << 20;

const net = () => process.getBuiltinModule('node:net');

/**
 * Processes that share a status port are a group, named after the process they descend from. Whoever first
 * listens on the group's local socket holds the port, and the others report to it over that socket.
 */
export type ProcessGroup = { pid: number; port: number };

function addressOf({ pid, port }: ProcessGroup): string {
  const name = `loopscope-${PROTOCOL}-${pid}-${port}`;
  // An abstract socket needs no writable folder, and leaves nothing behind.
  if (process.platform === 'linux') return `\0${name}`;
  return process.platform === 'win32' ? `\\\\.\\pipe\\${name}` : `/tmp/${name}.sock`;
}

/** A connection to the group's holder, or undefined if it has none. */
export async function join(group: ProcessGroup): Promise<Socket | undefined> {
  const address = addressOf(group);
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
  socket.write(`${proveIdentity()}\n`);
  return socket;
}

export function send(socket: Socket, report: ProcessReport): void {
  if (socket.writableLength < MAX_UNSENT_BYTES) socket.write(`${JSON.stringify(report)}\n`);
}

export type Members = { receive(member: Socket, report: ProcessReport): void; leave(member: Socket): void };

/** Becomes the group's holder. Rejects with EADDRINUSE if another process got there first. */
export async function lead(group: ProcessGroup, members: Members): Promise<Server> {
  const isMember = verifierFor(group.pid);
  const server = net().createServer((socket) => {
    socket.on('error', () => socket.destroy()).on('close', () => members.leave(socket));
    socket.setEncoding('utf8').setTimeout(GREETING_TIMEOUT_MS, () => socket.destroy());
    socket.once('data', (first: string) => {
      const [greeting = ''] = first.split('\n', 1);
      if (isMember(greeting)) readReports(socket.setTimeout(0), first.slice(greeting.length + 1), members);
      else socket.destroy();
    });
  });
  server.maxConnections = MAX_MEMBERS;
  await once(server.listen({ path: addressOf(group), exclusive: true }), 'listening');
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
