import { errno } from '../../node/bindings.ts';
import type { NativeStream } from '../../node/native-types.ts';
import { forReal } from '../../node/real.ts';
import { SOCKET_TYPE, tcpClass } from './stream-base.ts';

export interface Address {
  readonly address: string;
  readonly port: number;
}

export const isIpv6 = (address: string): boolean => address.includes(':');
export const isWildcard = (address: string): boolean => address === '::' || address === '0.0.0.0';

/** One spelling for each address, with an IPv4 address inside an IPv6 one unwrapped. */
export function canonical(address: string): string {
  if (!isIpv6(address) || address === '::' || address === '::1') return address;
  const { SocketAddress } = process.getBuiltinModule('node:net');
  return new SocketAddress({ address, family: 'ipv6' }).address.replace(/^::ffff:(?=\d+\.)/, '');
}

export function describeInto(target: object, { address, port }: Address): number {
  Object.assign(target, { address, family: isIpv6(address) ? 'IPv6' : 'IPv4', port });
  return 0;
}

/** Asks the kernel whether the address could be bound. Nothing listens, and nothing is sent. */
export function tryBinding(create: () => NativeStream, address: string, port: number): number {
  return forReal(() => {
    const probe = create();
    // libuv keeps `EADDRINUSE` back for the next call.
    const status =
      (isIpv6(address) ? probe.bind6(address, port, 0) : probe.bind(address, port, 0)) || probe.getsockname({});
    probe.close();
    return status;
  });
}

const newTcp = () => new (tcpClass())(SOCKET_TYPE);
const bindResults = new Map<string, number>();

/** 0 for an address of this machine, and otherwise the error that `bind` gives. */
export function bindResultOf(address: string): number {
  if (!bindResults.has(address)) bindResults.set(address, tryBinding(newTcp, address, 0));
  return bindResults.get(address)!;
}

export const isThisMachine = (address: string): boolean =>
  isWildcard(address) || address === '::1' || address.startsWith('127.') || bindResultOf(address) === 0;

export const isPortTaken = (address: string, port: number): boolean =>
  tryBinding(newTcp, address, port) === errno('EADDRINUSE');
