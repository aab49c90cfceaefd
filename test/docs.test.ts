import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { loopscope, node, root } from './support.ts';

const filesIn = (folder) => readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, file));
const read = (file) => readFileSync(join(root, file), 'utf8');
const pages = ['README.md', ...filesIn('docs').filter((file) => file.endsWith('.md'))];
const allDocs = pages.map(read).join('\n');
const anchorsOf = (page) =>
  Array.from(read(page).matchAll(/^#+ (.*)/gm), ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link between pages leads somewhere', () => {
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test('every error code and variable is documented', () => {
  const source = filesIn('src')
    .filter((file) => /\.tsx?$/.test(file))
    .map(read)
    .join('\n');
  const betweenOwnProcesses = /^LOOPSCOPE_(?:RUN|EXPLAIN_\w+|TEST_(?:LAUNCH|PLAN))$/;
  const names = new Set(source.match(/\bLOOPSCOPE_[A-Z_]*[A-Z]\b/g));
  expect(
    [...names].filter((name) => !betweenOwnProcesses.test(name) && !new RegExp(`${name}\\b`).test(allDocs)),
  ).toEqual([]);
});

test.for(['run', 'report', 'attach', 'explain', 'test', 'learn'])(
  'every option of %s is documented',
  async (command) => {
    const options = (await loopscope([command, '--help'])).stdout.match(/--[a-z-]+/g);
    expect(options.length).toBeGreaterThan(1);
    expect(options.filter((option) => !allDocs.includes(option))).toEqual([]);
  },
);

test('the architecture page lists the source folders', () => {
  const folders = new Set(
    filesIn('src').map((file) => /^src\/(?:(?:monitor|sim)\/)?[^/.]+(?=\/)/.exec(file.replaceAll('\\', '/'))?.[0]),
  );
  folders.delete(undefined);
  expect(new Set(read('docs/architecture.md').match(/(?<=\| `)src\/[\w/]+/g))).toEqual(folders);
});

test("the monitor's example runs", async () => {
  const [, code] = /```js\n(.*?)```/s.exec(read('docs/monitor.md'));
  expect(await node(['--input-type=module', '-e', code])).toMatchObject({ status: 0, stdout: '1000000 0\n' });
});
