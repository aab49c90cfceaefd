import type { Agent, ClientRequest } from 'node:http';
import type { Socket } from 'node:net';
import type { Loop } from '../../loop/loop.ts';
import type { NativeStream } from '../../node/native-types.ts';
import { forReal } from '../../node/real.ts';
import { beforeHandlesClose } from '../handle-model.ts';
import { RealStream } from '../outside/real-stream.ts';
import { modelOf } from '../stand-in.ts';
import { awaitFetchParser, isUndiciSocket, resetFetch } from './fetch.ts';

type ClientSocket = Socket & {
  /** Under TLS, the socket's own handle is the parent. */
  _handle: (NativeStream & { _parent?: NativeStream }) | null;
  _httpMessage?: ClientRequest & { agent?: Agent };
};

/** Takes the socket out of its HTTP agent, along with the requests that would be given a new one in its place. */
function removeFromAgent(socket: ClientSocket): void {
  const requests = socket._httpMessage?.agent?.requests ?? {};
  for (const name of Object.keys(requests)) Reflect.deleteProperty(requests, name);
  socket.emit('agentRemove');
}

/** Its agent or dispatcher is told when a run ends, so it needs no event. */
export const isHttpClient = (socket: Socket): boolean =>
  socket.listenerCount('agentRemove') > 0 || isUndiciSocket(socket);

function discard(socket: ClientSocket): void {
  const native = socket._handle?._parent ?? socket._handle;
  const model = modelOf(native);
  if (model instanceof RealStream && model.isIdle && !isHttpClient(socket)) return model.park();
  // It is still waiting for its address.
  if (native && !model) native.close();
  Object.assign(socket, { destroyed: true });
  removeFromAgent(socket);
  // undici lets go of a socket that serves no request, and then only undici hears this.
  if (isUndiciSocket(socket) && !native?.hasRef()) socket.emit('close', false);
}

/**
 * A run's sockets end with it, without an event: its code must not go on running. The agents that outlive the run
 * have to be told in other ways, or the next run would be handed a dead connection.
 */
class ClientSockets {
  #sockets: ClientSocket[] = [];
  #pruneAt = 64;

  constructor(loop: Loop) {
    awaitFetchParser(loop);
    beforeHandlesClose(loop, () =>
      forReal(() => {
        for (const socket of this.#sockets.splice(0)) if (socket._handle) discard(socket);
        resetFetch();
      }),
    );
  }

  add(socket: ClientSocket): void {
    if (this.#sockets.length >= this.#pruneAt) {
      this.#sockets = this.#sockets.filter((each) => each._handle);
      this.#pruneAt = this.#sockets.length * 2 + 64;
    }
    this.#sockets.push(socket);
  }
}

const clientSockets = (loop: Loop) => new ClientSockets(loop);

export const noteSocket = (loop: Loop, socket: Socket): void => loop.local(clientSockets).add(socket as ClientSocket);
