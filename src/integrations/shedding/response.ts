import type { ServerResponse } from 'node:http';
import type { Http2ServerResponse } from 'node:http2';
import { setImmediate, setTimeout } from 'node:timers';

export type NodeResponse = ServerResponse | Http2ServerResponse;

/** A body up to this size costs less to read and discard than a new connection does. */
const MAX_DISCARDED_BYTES = 64 * 1024;
/** Closing a socket with unread data resets it, which can lose the rejection before the client has read it. */
const LINGER_MS = 1000;

const isHttp2 = (response: NodeResponse): response is Http2ServerResponse => response.req.httpVersionMajor === 2;

/** Whether the client has left, or something else, such as a timeout, has answered it. */
export function isAbandoned(response: NodeResponse): boolean {
  if (response.writableEnded) return true;
  if (isHttp2(response)) return response.stream.destroyed || response.stream.closed;
  const { socket } = response.req;
  return response.destroyed || socket.destroyed || socket.writableEnded;
}

/**
 * Calls `listener` after the first call of one of the response's methods. The `finish` event would be too late: under
 * HTTP/2 it comes turns later, and for many responses at once.
 */
export function afterCall(response: NodeResponse, name: 'writeHead' | 'end', listener: () => void): void {
  const methods = response as Record<typeof name, (this: unknown, ...args: unknown[]) => unknown>;
  const method = methods[name];
  let isFirst = true;
  methods[name] = function (...args) {
    const result = method.apply(this, args);
    if (isFirst) listener();
    isFirst = false;
    return result;
  };
}

/** Stops a large upload once its rejection is sent. Node would read all of it, to keep the connection. */
export function refuseBody(response: NodeResponse): void {
  const { complete, headers } = response.req;
  if (complete || response.headersSent) return;
  // Node closes an HTTP/2 stream that nothing has read.
  if (isHttp2(response)) return;
  if (!headers['transfer-encoding'] && !(Number(headers['content-length']) > MAX_DISCARDED_BYTES)) return;
  const { socket } = response.req;
  response.setHeader('connection', 'close');
  // Node calls this when the response has been written.
  socket.destroySoon = () => {
    socket.end().on('resume', () => socket.pause());
    setImmediate(() => socket.pause());
    setTimeout(() => socket.destroy(), LINGER_MS).unref();
  };
}
