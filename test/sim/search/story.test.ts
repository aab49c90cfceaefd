import { join } from 'node:path';
import { expect, test } from 'vitest';
import { node, scratchDir } from '../../support.ts';

const fixture = join(import.meta.dirname, 'fixtures/stories.cjs');

async function outcomeOf(name) {
  const { stdout, stderr } = await node([fixture, name, scratchDir()]);
  expect(stderr).toBe('');
  return stdout.replaceAll('test/sim/search/fixtures/', '');
}

test('two calls of one line are told apart by their number and their caller', async () => {
  const story = await outcomeOf('twoCallers');
  expect(story).toContain(
    'The fs.rename at stories.cjs:15 (call 1, from stories.cjs:22) landed after the fs.rename at stories.cjs:15 (call 2, from stories.cjs:23).',
  );
  expect(story).toMatch(/The runs part after .*\n {2}- when it passes, .*call 1.*\n {2}- when it fails, .*call 2/);
});

test("a stream's reads and writes are not placed at the callback that happened to be running", async () => {
  const lines = (await outcomeOf('streams'))
    .split('\n')
    .filter((line) => /^ +\d+ ms {2}fs\.(read|write|open)/.test(line));
  expect(lines.length).toBeGreaterThan(1);
  expect(lines.filter((line) => !/stories\.cjs:3[56]\b/.test(line))).toEqual([]);
});

test('a server from before the search is explored, and is left with no connection', async () => {
  const { refusal, bestEffort, message, closed } = JSON.parse(await outcomeOf('earlierServer'));
  expect(refusal).toContain('allow: { ownServers: true }');
  expect(message).toMatch(/`response\.end` at \S+ \(GET \/a\) came after .*`response\.end` at \S+ \(GET \/b\)/);
  expect({ bestEffort, closed }).toEqual({ bestEffort: false, closed: true });
});

test('one refusal lists all that a run was refused', async () => {
  expect(await outcomeOf('refusals')).toMatch(/allow: (?=.*writes: \['[^']+'\])(?=.*childProcesses: true)/);
});

test("an hour's sleep passes beside an idle connection, and a shorter timeout still waits for a message", async () => {
  expect(JSON.parse(await outcomeOf('idleConnection'))).toEqual(['pong', 'pushed', 'pong']);
});
