import { once } from 'node:events';
import { connect } from 'node:net';

const CONNECTIONS = 32;

/** Gives a function that keeps one request in flight on each connection for some milliseconds, and counts the answers. */
export async function connectLoad(port, path) {
  const request = `GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`;
  const sockets = Array.from({ length: CONNECTIONS }, () => connect({ port, host: '127.0.0.1', noDelay: true }));
  await Promise.all(
    sockets.map((socket) =>
      once(
        socket.on('error', () => {}),
        'connect',
      ),
    ),
  );
  return async (ms) => {
    const startedAt = performance.now();
    let count = 0;
    const ask = (socket) =>
      new Promise((resolve, reject) => {
        socket.on('data', function onAnswer(answer) {
          if (answer.toString('latin1', 0, 12) !== 'HTTP/1.1 200') return reject(new Error(String(answer)));
          count++;
          if (performance.now() - startedAt < ms) socket.write(request);
          else resolve(socket.off('data', onAnswer));
        });
        socket.write(request);
      });
    await Promise.all(sockets.map(ask));
    return { count, ms: performance.now() - startedAt };
  };
}
