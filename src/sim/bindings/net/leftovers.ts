import type { Agent, ClientRequest } from 'node:http';
import type { Socket } from 'node:net';
import { forReal } from '../../loop/current.ts';
import type { Loop } from '../../loop/loop.ts';
import { isLoaded, type NativeHandle } from '../native.ts';
import { modelOf } from '../stand-in.ts';
import { resetFetch } from './fetch.ts';

type ClientSocket = Socket & { _handle: NativeHandle | null; _httpMessage?: ClientRequest & { agent?: Agent } };

/** Takes the socket out of its HTTP agent, along with the requests that would be given a new one in its place. */
function removeFromAgent(socket: ClientSocket): void {
  const requests = socket._httpMessage?.agent?.requests ?? {};
  for (const name of Object.keys(requests)) Reflect.deleteProperty(requests, name);
  socket.emit('agentRemove');
}

/**
 * A run's sockets end with it, without an event: its code must not go on running. Pools that outlive the run have to
 * be told in other ways, or the next run would be handed a dead connection.
 */
function discard(sockets: Set<ClientSocket>): void {
  for (const socket of sockets) {
    const handle = socket._handle;
    // It is still waiting for its address.
    if (handle && !modelOf(handle) && !('_parent' in handle)) handle.close();
    Object.assign(socket, { destroyed: true });
    removeFromAgent(socket);
  }
  if (isLoaded('internal/deps/undici/undici')) resetFetch();
}

function openSockets(loop: Loop): Set<ClientSocket> {
  const sockets = new Set<ClientSocket>();
  loop.onStop(() => forReal(() => discard(sockets)));
  return sockets;
}

export function noteSocket(loop: Loop, socket: Socket): void {
  const sockets = loop.local(openSockets);
  sockets.add(socket as ClientSocket);
  socket.once('close', () => sockets.delete(socket as ClientSocket));
}
