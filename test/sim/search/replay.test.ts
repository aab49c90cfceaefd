import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dist, node } from '../../support.ts';

const fixture = (name) => join(import.meta.dirname, 'fixtures', name);
const run = async (replays = {}) =>
  JSON.parse((await node([fixture('races.cjs'), dist('sim'), JSON.stringify(replays)])).stdout);
const repeated = (replays) =>
  Object.fromEntries(
    Object.entries(replays).map(([name, replay]) => [name, { code: 'LOOPSCOPE_RACE', cause: name, replay }]),
  );

test('the strings that release 0.1.0 made, of format 1, repeat a race of each kind', async () => {
  const replays = JSON.parse(readFileSync(fixture('format-1.json'), 'utf8'));
  expect(Object.values(replays)).toEqual(Array(7).fill(expect.stringMatching(/^ls1\./)));
  expect(await run(replays)).toEqual(repeated(replays));
});

test('a race of each kind is found, and repeats in a new process', async () => {
  const replays = Object.fromEntries(Object.entries(await run()).map(([name, { replay }]) => [name, replay]));
  expect(Object.values(replays)).toEqual(Array(7).fill(expect.stringMatching(/^ls2\./)));
  expect(await run(replays)).toEqual(repeated(replays));
});
