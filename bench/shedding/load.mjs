import http2 from 'node:http2';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** Sends one GET at a time on each connection, and opens another whenever all are busy. */
function http1Client(port, keepAlive) {
  const headers = `Host: localhost\r\n${keepAlive ? '' : 'Connection: close\r\n'}\r\n`;
  const all = new Set();
  const free = [];
  function open() {
    const socket = connect({ port, host: '127.0.0.1', noDelay: true });
    all.add(socket);
    return socket.on('error', () => {}).on('close', () => all.delete(socket));
  }
  return {
    get: (path) =>
      new Promise((resolve) => {
        const socket = free.pop() ?? open();
        socket.write(`GET ${path} HTTP/1.1\r\n${headers}`);
        socket.once('data', (reply) => {
          if (keepAlive) free.push(socket);
          resolve(Number(reply.toString('latin1', 9, 12)));
        });
      }),
    close: () => all.forEach((socket) => socket.destroy()),
  };
}

/** Sends every request on one connection. An answer counts once its stream has ended. */
function http2Client(port) {
  const session = http2.connect(`http://127.0.0.1:${port}`).on('error', () => {});
  return {
    get: (path) =>
      new Promise((resolve) => {
        const stream = session.request({ ':path': path }).on('error', () => {});
        stream.on('response', (headers) => stream.resume().on('end', () => resolve(headers[':status'])));
      }),
    close: () => session.destroy(),
  };
}

export const createClient = (port, { http2, keepAlive = true }) =>
  http2 ? http2Client(port) : http1Client(port, keepAlive);

function send(client, request, start) {
  return client.get(request.route.path).then((status) => {
    Object.assign(request, { status, ms: performance.now() - start - request.dueMs });
  });
}

/**
 * Requests fall due at the planned times whether or not earlier ones were answered, and each latency counts from
 * when the request was due. A request left unanswered has no status.
 */
export async function openLoop(client, plan, graceMs) {
  const requests = plan.map((request) => ({ ...request }));
  const answers = [];
  const start = performance.now();
  for (const request of requests) {
    while (performance.now() < start + request.dueMs)
      await sleep(Math.max(1, start + request.dueMs - performance.now()));
    answers.push(send(client, request, start));
  }
  await Promise.race([Promise.all(answers), sleep(graceMs)]);
  return requests;
}

/** Each user waits for an answer, thinks, and asks again. */
export async function closedLoop(client, { users, nextRoute, nextThinkMs, endMs }, graceMs) {
  const requests = [];
  const start = performance.now();
  async function user() {
    for (await sleep(nextThinkMs()); performance.now() < start + endMs; await sleep(nextThinkMs())) {
      requests.push({ route: nextRoute(), dueMs: performance.now() - start });
      await send(client, requests.at(-1), start);
    }
  }
  await Promise.race([Promise.all(Array.from({ length: users }, user)), sleep(endMs + graceMs)]);
  return requests;
}
