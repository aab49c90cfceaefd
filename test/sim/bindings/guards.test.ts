import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { node, root, scratchDir } from '../../support.ts';
import { report } from './support.ts';

/** Servers that count what reaches them. */
async function startServers(socketPath) {
  const heard = [];
  const accept = (socket) => (heard.push('connection'), socket.destroy());
  const udp = createSocket('udp4', () => heard.push('message')).bind(0, '127.0.0.1');
  const servers = [createServer(accept).listen(0, '127.0.0.1'), udp, createServer(accept).listen(socketPath)];
  await Promise.all(servers.map((server) => once(server, 'listening')));
  onTestFinished(() => servers.forEach((server) => server.close()));
  return { heard, ports: servers.slice(0, 2).map((server) => String(server.address().port)) };
}

test('a guarded process changes nothing outside its folder, and is told why', async () => {
  const [allowed, other, tools] = [scratchDir(), scratchDir(), scratchDir()];
  const [kept, bundle, socketPath] = [join(other, 'kept'), join(tools, 'io.cjs'), join(tools, 'socket')];
  buildSync({ entryPoints: [join(root, 'src/sim/bindings/io.ts')], outfile: bundle, bundle: true, platform: 'node' });
  writeFileSync(kept, 'kept');
  const before = statSync(kept).ctimeMs;
  const { heard, ports } = await startServers(socketPath);

  const { refused, harmless } = await report('guarded', [allowed, other, bundle, ...ports, socketPath]);

  expect(Object.entries(refused).filter(([, outcome]) => !outcome.startsWith('Refused: '))).toEqual([]);
  expect(refused['0 writeFileSync']).toBe(
    `Refused: fs.writeFile would change ${kept}. To let it, pass --allow-writes.`,
  );
  expect(refused.spawn).toContain('child_process.spawn would run "true"');
  expect(refused['connect by name']).toContain(`net.connect would reach stand-in.example:${ports[0]}`);
  expect([readdirSync(other), readFileSync(kept, 'utf8'), statSync(kept).ctimeMs]).toEqual([['kept'], 'kept', before]);
  expect(heard).toEqual([]);
  expect(harmless).toEqual({
    read: 'done',
    write: 'done',
    'null device': 'done',
    'remove a link': 'done',
    'unlink what is missing': 'ENOENT',
    'write into what is missing': 'ENOENT',
    'own server': 'ECONNREFUSED',
  });
});

test('a simulation fails on a refusal, even one that its body catches', async () => {
  const { heard, ports } = await startServers(join(scratchDir(), 'socket'));
  const script = `
    const { simulate } = require('loopscope/sim');
    const connect = () => new Promise((resolve) => net.connect(${ports[0]}, '127.0.0.1').on('error', resolve));
    const spawn = () => { try { child_process.execSync('true'); } catch {} };
    const server = http2.createServer().listen(0, '127.0.0.1');
    let session;
    const useHttp2 = () => session.request();
    (async () => {
      await events.once(server.unref(), 'listening');
      session = http2.connect('http://127.0.0.1:' + server.address().port);
      await events.once(session, 'connect');
      for (const [body, allow] of [[connect], [connect, { connections: ['localhost:1'] }], [spawn], [useHttp2]])
        await simulate(body, { allow }).catch((error) => console.log(error.code, error.message));
      session.destroy();
    })();`;
  const { stdout } = await node(['-e', script]);
  expect(stdout.trim().split('\n')).toEqual([
    expect.stringMatching(
      /^LOOPSCOPE_REFUSED .*net.connect would reach 127.0.0.1.* allow: \{ connections: \['127.0.0.1:\d+'\] \}/,
    ),
    expect.stringMatching(/^LOOPSCOPE_REFUSED .*net.connect/),
    expect.stringMatching(/^LOOPSCOPE_REFUSED .*spawnSync would run .*true.* allow: \{ childProcesses: true \}/),
    expect.stringMatching(/^LOOPSCOPE_UNSUPPORTED An HTTP\/2 session from before/),
  ]);
  expect(heard).toEqual([]);
});
