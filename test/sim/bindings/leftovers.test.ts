import { expect, test } from 'vitest';
import { node, scratchDir } from '../../support.ts';
import { report } from './support.ts';

const leftovers = (name) => report('leftovers', [name, scratchDir()], { flags: ['--expose-gc'] });

test("agents and fetch never answer from an earlier run's server", async () => {
  expect(await leftovers('pools')).toEqual(['0,0,0', '1,1,1', '2,2,2']);
});

test("fetch's own timeouts work in every run", async () => {
  expect(await leftovers('fetchTimeouts')).toEqual(Array(3).fill('UND_ERR_HEADERS_TIMEOUT after 5 minutes'));
});

test('a server that was left listening can listen again, and dates its responses by the virtual clock', async () => {
  expect(await leftovers('server')).toEqual([24, 24, 24]);
});

test('descriptors and memory do not pile up', async () => {
  const { descriptors, bytesPerRun } = await leftovers('growth');
  expect(descriptors).toBe(0);
  // A run that stayed in memory would hold 80,000 bytes of ballast.
  expect(bytesPerRun).toBeLessThan(30_000);
});

test("a descriptor kept from an earlier run cannot write into a later run's file", async () => {
  expect(await leftovers('staleDescriptor')).toEqual({ codes: ['EBADF', 'EBADF', 'EBADF'], data: '' });
});

test('an outside connection stays usable while something holds it, and is closed otherwise', async () => {
  expect(await leftovers('outside')).toEqual({ answers: ['ping,ping', 'ping,ping', 'ping,ping', 'ping'], accepted: 4 });
});

test('a child that is still running is ended', async () => {
  expect(await leftovers('child')).toBe('ESRCH');
});

test('a child from before the run is waited for, and still answers afterwards', async () => {
  expect(await leftovers('earlierChildren')).toEqual(Array(3).fill('piped sent'));
});

test.each([
  ['before', 'new Response(); const { simulate } = require("loopscope/sim");'],
  ['after', 'const { simulate } = require("loopscope/sim"); new Response();'],
])('no time is lost to a fetch that began to load just %s loopscope', async (_when, start) => {
  const script = `${start}
    simulate(async () => {
      const server = require('http').createServer((request, response) => response.end()).listen(0, '127.0.0.1');
      await events.once(server, 'listening');
      const startedAt = Date.now();
      await fetch('http://127.0.0.1:' + server.address().port);
      console.log(Date.now() - startedAt < 5);
    });`;
  expect((await node(['-e', script])).stdout).toBe('true\n');
});
