import { expect, test } from 'vitest';
import { node } from '../../support.ts';

test('output from the watchdog thread does not hold the host open', async () => {
  const script = `const workers = [];
    require('node:diagnostics_channel').subscribe('worker_threads', ({ worker }) => workers.push(worker));
    require('loopscope').monitor();
    for (const { stdout, stderr } of workers) for (const stream of [stdout, stderr]) stream.push('a warning');
    console.log(workers.length);
    setTimeout(() => process.exit(1), 10_000).unref();`;
  expect(await node(['-e', script])).toMatchObject({ status: 0, stdout: '1\n', stderr: '' });
});
