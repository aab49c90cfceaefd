import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lessons } from '../../examples/lessons/course.mjs';
import { lessonsPage } from '../../scripts/build-lessons.mjs';
import { unmetByOrders, unmetByRuns } from '../../src/model/lesson.ts';
import { loopscope, node, root, scratchDir } from '../support.ts';

const page = (name) => readFileSync(join(root, 'docs', name), 'utf8');

test('docs/lessons.md is what scripts/build-lessons.mjs writes, and no script lacks its lesson', () => {
  expect(page('lessons.md')).toBe(lessonsPage);
  expect([...lessons.map(({ file }) => file), 'course.mjs']).toEqual(
    readdirSync(join(root, 'examples/lessons')).sort(),
  );
  expect(page('learn.md')).toContain(`[${lessons.length} lessons]`);
});

test('a goal is not met by deleting the problem, by one order of two, or by a search that may have missed some', () => {
  const { goal } = lessons.find(({ id }) => id === 'timeout-or-immediate');
  const [right, wrong] = [
    ['immediate', 'timeout'],
    ['timeout', 'immediate'],
  ].map((stdout) => ({ stdout, exitCode: 0 }));
  expect(unmetByRuns(goal, goal.solution, [right])).toBeUndefined();
  expect(unmetByRuns(goal, goal.solution.replace(/^/gm, '// '), [right])).toBe('Keep `setImmediate(` in the script.');
  expect(unmetByRuns(goal, goal.solution, [right, wrong])).toBe('Order 2 prints “timeout” before “immediate”.');
  expect(unmetByRuns(goal, goal.solution, [{ ...right, exitCode: 1 }])).toBe('The script does not end cleanly.');
  expect(unmetByOrders(goal, goal.solution, { orders: [right], bound: 'it stopped' })).toContain('it stopped');
});

test('each example of the Order page writes a page that only its owner can read', async () => {
  const example = (language) => page('order-page.md').split(`\`\`\`${language}\n`)[1].split('\n```')[0];
  const cwd = scratchDir();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(root, join(cwd, 'node_modules/loopscope'));
  symlinkSync(join(root, 'examples'), join(cwd, 'examples'));
  writeFileSync(join(cwd, 'order.html'), '', { mode: 0o644 });
  expect(await loopscope(example('sh').split(' ').slice(1), { cwd })).toMatchObject({ status: 0 });
  writeFileSync(join(cwd, 'race.mjs'), example('js'));
  expect((await node(['race.mjs'], { cwd })).stderr).toContain('LOOPSCOPE_RACE');
  expect(['order.html', 'race.html'].map((name) => statSync(join(cwd, name)).mode & 0o777)).toEqual([0o600, 0o600]);
});
