import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import type { LoopscopeError } from '../../../model/errors.ts';
import { currentAllow, refusal } from '../../host/policy.ts';
import { errno } from '../../node/bindings.ts';
import type { NativeStream } from '../../node/native-types.ts';
import { forReal } from '../../node/real.ts';
import { absolute } from '../fs/calls.ts';
import { statsOf } from '../fs/stats.ts';
import { type Address, canonical, isThisMachine, tryBinding } from '../net/addresses.ts';

const HOSTS_FILE = '/etc/hosts';

/** Real ports and socket paths that watched code has bound itself. Talking to those is not going outside. */
const ownPlaces = new Set<string>();

export function noteOwnPort(protocol: 'tcp' | 'udp', handle: NativeStream): void {
  const bound = { port: 0 };
  if (currentAllow() && handle.getsockname(bound) === 0) ownPlaces.add(`${protocol} ${bound.port}`);
}

export function noteOwnPath(path: string): void {
  if (currentAllow()) ownPlaces.add(path);
}

export const isOwnPlace = ({ address, port }: Address): boolean => ownPlaces.has(port ? `tcp ${port}` : address);

/** `names` are the host as the program gave it and its address, or a socket's path. */
export function mayConnect(names: readonly string[], port: number): boolean {
  const connections = currentAllow()?.connections ?? true;
  if (typeof connections === 'boolean') return connections;
  const isLoopback = names.some((name) => name === '::1' || name === '127.0.0.1');
  const hosts = [...names, ...(isLoopback ? ['localhost'] : [])].flatMap((name) => [name, `[${name}]`]);
  const spellings = new Set(hosts.flatMap((host) => [host, `${host}:${port}`, String(port)]));
  return connections.some(
    (entry) => spellings.has(String(entry)) || (port === 0 && spellings.has(absolute(String(entry)))),
  );
}

export function connectionRefusal(call: string, host: string, port: number, isOwn = false): LoopscopeError {
  const place = port ? `${host.includes(':') ? `[${host}]` : host}:${port}` : host;
  if (isOwn) return refusal('ownServers', `${call} would reach ${place}, on a server from before the simulation`);
  return refusal('connections', `${call} would reach ${place}, where no server of the simulation listens`, place);
}

function isInHostsFile(host: string): boolean {
  const text = statsOf(HOSTS_FILE) ? forReal(() => readFileSync(HOSTS_FILE, 'utf8')) : '';
  return text.replaceAll(/#.*/g, '').toLowerCase().split(/\s+/).includes(host.toLowerCase());
}

/** Names that may lead to this machine or, by RFC 6761, lead nowhere. Any other is refused before it is looked up. */
export const mayBeLocalName = (host: string): boolean =>
  /(^|\.)(localhost|invalid|test)\.?$/i.test(host) || host === hostname() || isInHostsFile(host);

export function guardDatagram(createSocket: () => NativeStream, given: string, port: number): void {
  const address = canonical(given);
  if (mayConnect([address], port)) return;
  const isHarmless =
    isThisMachine(address) &&
    (ownPlaces.has(`udp ${port}`) || tryBinding(createSocket, address, port) !== errno('EADDRINUSE'));
  if (!isHarmless) throw connectionRefusal('a UDP socket', address, port);
}

export function guardNameServer(host: string, servers: [address: string, port: number][]): void {
  const barred = servers.find(([address, port]) => !mayConnect([address], port) && !ownPlaces.has(`udp ${port}`));
  if (barred) throw connectionRefusal(`dns.resolve of ${host}`, ...barred);
}
