import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loopscope, root } from '../support.ts';
import { explainFile, PATIENT } from './support.ts';

const page = (name) => readFileSync(join(root, 'docs', name), 'utf8');
const LESSON = /^\[(\d\d-.+?)\]\(.*?\)(?:, with `(.*?)`)?\n\n```text\n([^`]*)\n```/gm;
const lessons = [...page('event-loop.md').matchAll(LESSON)].map(([, file, options, answers]) => ({
  file,
  options,
  answers,
}));
const major = Number.parseInt(process.versions.node, 10);

test('every lesson has its answer in the docs', () => {
  expect(lessons.map(({ file }) => file)).toEqual(readdirSync(join(root, 'examples/lessons')).sort());
});

test.concurrent.for(lessons)('$file gives the documented outputs', async ({ file, options, answers }, { expect }) => {
  const documented = answers
    .split('\n')
    .map((line) => /^(.*?)(?: +\(from Node (\d+)\))?$/.exec(line))
    .filter(([, , from = 0]) => major >= Number(from))
    .map(([, output]) => output);
  const { outputs } = await explainFile(join(root, 'examples/lessons', file), ...(options?.split(' ') ?? []));
  expect(outputs).toEqual(documented);
});

test('the example in explain.md is what the command prints', async () => {
  const [, command, shown] = /```console\n\$ loopscope (.*)\n([^`]*)```/.exec(page('explain.md'));
  expect((await loopscope([...command.split(' '), ...PATIENT])).stdout).toContain(shown);
});
