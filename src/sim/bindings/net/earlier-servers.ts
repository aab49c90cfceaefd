// Servers that this thread started outside any run, as in `beforeAll`. A run that connects to one gives it a listener
// in memory beside its real one, so that it answers on the virtual loop.
import type { Socket } from 'node:net';
import type { Loop } from '../../loop/loop.ts';
import { ownerOf } from '../../node/bindings.ts';
import type { NativeStream } from '../../node/native-types.ts';
import { forReal, real } from '../../node/real.ts';
import { beforeHandlesClose } from '../handle-model.ts';
import { type Address, canonical, isThisMachine } from './addresses.ts';
import { isHttpClient } from './leftovers.ts';
import { MemoryHandle } from './memory-handle.ts';
import { covers, networkOf } from './network.ts';
import { pipeClass, SOCKET_TYPE, tcpClass } from './stream-base.ts';

const servers = new Map<NativeStream, Address>();

function addressOf(native: NativeStream): Address {
  const own = { address: '', port: 0 };
  native.getsockname(own);
  return { address: canonical(own.address), port: own.port };
}

/** `path` is given for a server on a socket path. */
export function noteEarlierServer(native: NativeStream, path?: Address): void {
  for (const each of servers.keys()) if (!(each.fd >= 0)) servers.delete(each);
  servers.set(native, path ?? addressOf(native));
}

function serverAt({ address, port }: Address): [NativeStream, Address] | undefined {
  if (port && !isThisMachine(address)) return undefined;
  return [...servers].find(([native, own]) => native.fd >= 0 && own.port === port && covers(own, address));
}

export const isEarlierServer = (target: Address): boolean => serverAt(target) !== undefined;

/** Whether either end of a real connection is at such a server. */
export const joinsEarlierServer = (native: NativeStream, peer: Address): boolean =>
  isEarlierServer(peer) || (peer.port > 0 && isThisMachine(peer.address) && isEarlierServer(addressOf(native)));

/** These servers, and the pools that use them, outlive the run. So they are told of the connections that end with it. */
function openConnections(loop: Loop): { accepted: NativeStream[]; clients: NativeStream[] } {
  const connections = { accepted: [] as NativeStream[], clients: [] as NativeStream[] };
  const socketsOf = (handles: NativeStream[]) =>
    handles.flatMap((native) => ownerOf<Socket>(native) ?? []).filter((socket) => !socket.closed);
  beforeHandlesClose(loop, () => {
    const accepted = socketsOf(connections.accepted);
    const clients = socketsOf(connections.clients).filter((socket) => !isHttpClient(socket));
    const tell = () => {
      for (const socket of accepted) {
        if (socket.destroyed) socket.emit('close', false);
        else Object.assign(socket, { _handle: null }).destroy();
      }
      for (const socket of clients) socket.emit('close', false);
    };
    forReal(() => real.setImmediate(tell));
  });
  return connections;
}

/** Lets `client` reach the server at `target`, if there is one. */
export function adoptEarlierServer(loop: Loop, client: NativeStream, target: Address): void {
  const [server, binding] = serverAt(target) ?? [];
  if (!server) return;
  const { accepted, clients } = loop.local(openConnections);
  clients.push(client);
  if (networkOf(loop).find(target)) return;
  const standIn = new MemoryHandle(loop, new (target.port ? tcpClass() : pipeClass())(SOCKET_TYPE));
  standIn.binding = binding;
  standIn.native.onconnection = (status, native) => {
    accepted.push(native);
    server.onconnection(status, native);
  };
  standIn.listen(0);
  standIn.unref();
}
