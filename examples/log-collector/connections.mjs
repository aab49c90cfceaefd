/** Longer than load balancers keep an idle connection, so that they close it first. */
const QUIET_MS = 75_000;
/** Node's own limit, five minutes, would cut off a large upload on a slow link. */
const REQUEST_MS = 3_600_000;
/** When draining, a connection that has sent nothing yet gets this long to start. */
const DRAIN_SWEEP_MS = 1000;

/**
 * Closes connections that have gone quiet, between requests or in the middle of one. One sweep does it, in place of
 * Node's keep-alive timeout, which costs a new timer for every request.
 */
export function watchConnections(server) {
  const bytesAtLastSweep = new Map();
  server.keepAliveTimeout = 0;
  server.requestTimeout = REQUEST_MS;
  server.on('connection', (socket) => {
    bytesAtLastSweep.set(socket, undefined);
    socket.once('close', () => bytesAtLastSweep.delete(socket));
  });
  setInterval(() => {
    for (const [socket, bytes] of bytesAtLastSweep) {
      if (socket.bytesRead === bytes) socket.destroy();
      else bytesAtLastSweep.set(socket, socket.bytesRead);
    }
  }, QUIET_MS).unref();

  return {
    /** Stops listening, and resolves when the requests in progress have ended or `limitMs` is up. */
    drain(limitMs) {
      setInterval(() => {
        server.closeIdleConnections();
        for (const socket of bytesAtLastSweep.keys()) if (socket.bytesRead === 0) socket.destroy();
      }, DRAIN_SWEEP_MS).unref();
      setTimeout(() => server.closeAllConnections(), limitMs).unref();
      return new Promise((resolve) => server.close(resolve));
    },
  };
}
