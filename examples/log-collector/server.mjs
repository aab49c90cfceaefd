// A log collector that keeps its event loop free. See docs/collector.md.
import { once } from 'node:events';
import { access, constants, mkdir } from 'node:fs/promises';
import { createServer } from 'node:http';
import { dirname } from 'node:path';
import { expectStall, monitor } from 'loopscope';
import { readConfig } from './config.mjs';
import { watchConnections } from './connections.mjs';
import { recover, syncDirectory } from './files.mjs';
import { Intake } from './intake.mjs';
import { createRoutes } from './routes.mjs';

const DELAY_LINE_MS = 5000;

const log = (fields) => console.log(JSON.stringify({ time: new Date().toISOString(), level: 'info', ...fields }));

async function prepare(dataDir) {
  const created = await mkdir(dataDir, { recursive: true });
  if (created) await syncDirectory(dirname(created));
  await access(dataDir, constants.W_OK);
  await recover(dataDir);
}

async function serve(config) {
  await prepare(config.dataDir);
  const loop = monitor();
  loop.on('finding', ({ kind, durationMs, culprit }) => log({ level: 'warn', message: kind, durationMs, culprit }));
  const health = () => {
    const { status, meanDelayMs, maxDelayMs } = loop.stats();
    return { status, meanDelayMs, maxDelayMs };
  };
  setInterval(() => log({ message: 'event loop delay', ...health() }), DELAY_LINE_MS).unref();

  const intake = expectStall(() => new Intake(config));
  const server = createServer(createRoutes({ intake, health, log, isDraining: () => !server.listening }));
  const connections = watchConnections(server);
  const stopped = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  await once(server.listen({ port: config.port, host: config.host, backlog: 4096 }), 'listening');
  const { address, family, port } = server.address();
  log({ message: 'listening', url: `http://${family === 'IPv6' ? `[${address}]` : address}:${port}` });

  await stopped;
  const drained = connections.drain(config.drainMs);
  log({ message: 'draining' });
  await drained;
  await intake.close();
  await loop.stop();
  log({ message: 'stopped' });
}

try {
  await serve(readConfig(process.env));
} catch (error) {
  console.error(`The collector cannot run: ${error.message}`);
  process.exit(1);
}
