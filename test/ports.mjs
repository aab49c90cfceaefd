import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

export async function occupyPort(port = 0) {
  const server = createServer().listen(port, '127.0.0.1');
  await once(server, 'listening');
  return { port: server.address().port, release: () => once(server.close(), 'close') };
}

/** From below the range that the system hands out, where any connection could take the port before its server does. */
export async function freePort() {
  const taken = await occupyPort(randomInt(20_000, 32_000)).catch((error) => {
    if (error.code !== 'EADDRINUSE') throw error;
  });
  if (!taken) return freePort();
  await taken.release();
  return taken.port;
}
