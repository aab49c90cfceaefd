import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Connection } from '../../src/attach/session.ts';
import { isLinux, portsOf, READY, target } from './support.ts';

test.runIf(isLinux)('a target that closes its port does not wait for a client that has stopped running', async () => {
  const { pid, dir } = await target(`setInterval(() => {}, 1000);\n${READY}`, { flags: ['--inspect=0'] });
  const connection = await Connection.open({ host: '127.0.0.1', port: portsOf(pid)[0] });
  const expression = `process._debugEnd(); process.getBuiltinModule('fs').writeFileSync('closed', '')`;
  void connection.main.post('Runtime.evaluate', { expression });
  const ended = connection.sayGoodbye();
  // This thread answers nothing until the target has gone on.
  const sleeper = new Int32Array(new SharedArrayBuffer(4));
  for (let tries = 0; tries < 3000 && !existsSync(join(dir, 'closed')); tries++) Atomics.wait(sleeper, 0, 0, 10);
  expect(existsSync(join(dir, 'closed'))).toBe(true);
  await ended;
});
