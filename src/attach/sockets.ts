import { closeSync, openSync, readSync } from 'node:fs';
import { SocketAddress } from 'node:net';
import { endianness } from 'node:os';
import { readProc } from './proc.ts';

const LISTENING = '0A';
const CONNECTED_ROW = /\d: \w+:\w+ \w+:\w+ (?!0A)\w\w /;

export type HostAndPort = { host: string; port: number };

/** `link` is how the socket appears among a process's descriptors. */
export type TcpSocket = { link: string; local: HostAndPort; remote: HostAndPort; isListening: boolean };

/** The kernel prints an address as 32-bit words in the machine's byte order. */
function addressFrom(field = ''): HostAndPort {
  const [hex = '', port = ''] = field.split(':');
  const bytes = Buffer.from(hex, 'hex');
  if (endianness() === 'LE') bytes.swap32();
  const ipv6 = () => bytes.toString('hex').replace(/.{4}(?!$)/g, '$&:');
  const host = bytes.length === 4 ? bytes.join('.') : new SocketAddress({ address: ipv6(), family: 'ipv6' }).address;
  return { host, port: Number.parseInt(port, 16) };
}

/** Listeners come first in the table. Listing the rest makes the kernel walk every connection on the machine. */
function readListeners(pid: number, table: string): string {
  const chunk = Buffer.alloc(512);
  let rows = '';
  let descriptor: number | undefined;
  try {
    descriptor = openSync(`/proc/${pid}/net/${table}`, 'r');
    for (let size = 1; size > 0 && !CONNECTED_ROW.test(rows.slice(-2 * chunk.length)); ) {
      size = readSync(descriptor, chunk);
      rows += chunk.toString('latin1', 0, size);
    }
  } catch {
    // The process has ended, or the kernel has no IPv6.
  }
  if (descriptor !== undefined) closeSync(descriptor);
  return rows;
}

/** The TCP sockets of every process on the same network as `pid`: those that listen, or else the connected ones. */
export function tcpSockets(pid: number, isListening: boolean): TcpSocket[] {
  return ['tcp', 'tcp6']
    .map((table) => (isListening ? readListeners(pid, table) : readProc(pid, `net/${table}`)))
    .flatMap((rows) => rows.split('\n').slice(1, -1))
    .map((row) => row.trim().split(/\s+/))
    .filter((fields) => (fields[3] === LISTENING) === isListening)
    .map((fields) => ({
      link: `socket:[${fields[9]}]`,
      local: addressFrom(fields[1]),
      remote: addressFrom(fields[2]),
      isListening,
    }));
}

export const isLoopback = (host: string): boolean => /^(?:localhost|127\.[\d.]+|::1)$/.test(host);

/** The loopback address that reaches a listener, if one does. */
export function onLoopback({ host, port }: HostAndPort): HostAndPort | undefined {
  if (host === '0.0.0.0' || host === '::') return { host: '127.0.0.1', port };
  return isLoopback(host) ? { host, port } : undefined;
}

export const formatAddress = ({ host, port }: HostAndPort): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;
