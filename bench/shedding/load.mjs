import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Sends one GET at a time on each connection, and opens another whenever all are busy. */
export function createClient(port, { keepAlive = true } = {}) {
  const message = `GET / HTTP/1.1\r\nHost: localhost\r\n${keepAlive ? '' : 'Connection: close\r\n'}\r\n`;
  const all = new Set();
  const free = [];
  function open() {
    const socket = connect({ port, host: '127.0.0.1', noDelay: true });
    all.add(socket);
    return socket.on('error', () => {}).on('close', () => all.delete(socket));
  }
  return {
    get: () =>
      new Promise((resolve) => {
        const socket = free.pop() ?? open();
        socket.write(message);
        socket.once('data', (reply) => {
          if (keepAlive) free.push(socket);
          resolve(Number(reply.toString('latin1', 9, 12)));
        });
      }),
    close: () => all.forEach((socket) => socket.destroy()),
  };
}

/**
 * Open-loop load: requests fall due at seeded Poisson times whether or not earlier ones were answered, and each
 * latency counts from when the request was due. A request left unanswered has no status.
 */
export async function openLoop(client, { perSecond, seconds, seed = 1, graceMs = 250 }) {
  const random = xoroshiro128plus(seed);
  const requests = [];
  const start = performance.now();
  for (let dueMs = 0; dueMs < seconds * 1000; dueMs -= (Math.log(1 - uniformFloat64(random)) * 1000) / perSecond) {
    while (performance.now() < start + dueMs) await sleep(1);
    const request = { dueMs };
    requests.push(request);
    client.get().then((status) => Object.assign(request, { status, ms: performance.now() - start - request.dueMs }));
  }
  await sleep(graceMs);
  return requests;
}
