// Runs a few small programs for real and on the model, and prints as JSON where they differ. It is a process of its own
// because a wrong guess about a native binding can abort Node.
import { once } from 'node:events';
import fs from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { messageOf } from '../../model/errors.ts';
import { installBindings } from '../bindings/install.ts';
import { unknownFunctions } from '../bindings/known-functions.ts';
import { Session } from '../run/session.ts';
import { testOf } from './options.ts';
import type { SelfCheck } from './self-check.ts';
import { simulateIn } from './simulate.ts';

const folder = fs.mkdtempSync(join(tmpdir(), 'loopscope-'));

const CHECKS: Record<string, () => Promise<unknown>> = {
  'the order of queues': () =>
    new Promise((resolve) =>
      fs.stat(folder, () => {
        const order: string[] = [];
        setTimeout(() => resolve(order), 1);
        setImmediate(() => order.push('immediate'));
        queueMicrotask(() => order.push('microtask'));
        process.nextTick(() => order.push('tick'));
      }),
    ),
  async files() {
    const file = join(folder, 'file');
    await promisify(fs.writeFile)(file, 'one');
    await fs.promises.appendFile(file, ' two');
    const missing = await fs.promises.readFile(`${file}.missing`).catch(({ code }: NodeJS.ErrnoException) => code);
    return [await promisify(fs.readFile)(file, 'utf8'), await fs.promises.readdir(folder), missing];
  },
  async sockets() {
    const server = createServer((socket) => socket.pipe(socket)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const echo = await text(connect((server.address() as AddressInfo).port, '127.0.0.1').end('echo'));
    server.close();
    return echo;
  },
  zlib: () => promisify(zlib.deflate)('text'),
  crypto: async () => (await promisify(process.getBuiltinModule('node:crypto').randomBytes)(4)).length,
};

async function check(): Promise<SelfCheck> {
  installBindings();
  const failed: string[] = [];
  for (const [name, body] of Object.entries(CHECKS)) {
    const expected = JSON.stringify(await body());
    const simulation = Session.hold(testOf('simulate', globalThis, body, {}), undefined, (session) =>
      simulateIn(session, { seed: 1 }),
    );
    const found = await simulation.then(JSON.stringify, messageOf);
    if (found !== expected) failed.push(`${name} (${found}, where Node gives ${expected})`);
  }
  return { checked: Object.keys(CHECKS), failed, unknown: unknownFunctions };
}

void check()
  .catch((error: unknown): SelfCheck => ({ checked: [], failed: [`its start (${messageOf(error)})`], unknown: [] }))
  .then((result) => {
    fs.rmSync(folder, { recursive: true });
    fs.writeSync(1, JSON.stringify(result));
    process.exit();
  });
