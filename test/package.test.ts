import { execSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { spin } from './monitor/support.ts';
import { node, root } from './support.ts';

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const entryPoints = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => `loopscope${path.slice(1)}`);
const bin = (path) => join(root, 'node_modules', path);
let app;
let packed;

beforeAll(() => {
  app = realpathSync(mkdtempSync(join(tmpdir(), 'loopscope 설치 ')));
  // Packing a copy without its scripts keeps `prepare` from rebuilding dist under the other tests.
  const copy = join(app, 'copy');
  for (const name of manifest.files) cpSync(join(root, name), join(copy, name), { recursive: true });
  writeFileSync(join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  [packed] = JSON.parse(execSync('npm pack --json --pack-destination ..', { cwd: copy }));
  writeFileSync(join(app, 'package.json'), '{}');
  execSync(`npm install --offline --no-audit --no-fund ./${packed.filename}`, { cwd: app });
});

afterAll(() => rmSync(app, { recursive: true, force: true }));

test('the package is under 10 MB, and publint and attw find nothing', async () => {
  expect(packed.unpackedSize).toBeLessThan(10e6);
  const publint = await node([bin('publint/src/cli.js'), 'run', '--strict', packed.filename], { cwd: app });
  expect(publint).toMatchObject({ status: 0, stdout: expect.stringContaining('All good') });
  const attw = await node([bin('@arethetypeswrong/cli/dist/index.js'), '--no-definitely-typed', packed.filename], {
    cwd: app,
  });
  expect(attw).toMatchObject({ status: 0, stdout: expect.stringContaining('No problems found') });
});

test('installed alone, each entry point gives the same things to import and require', async () => {
  const code = `for (const name of ${JSON.stringify(entryPoints.filter((name) => !name.endsWith('otel')))}) {
    import(name).then((imported) => Object.entries(require(name)).forEach(([key, value]) => assert.equal(imported[key], value, name + key)));
  }`;
  expect(await node(['-e', code], { cwd: app, env: { LOOPSCOPE_THRESHOLD_MS: '60000' } })).toMatchObject({
    status: 0,
    stderr: '',
  });
});

test('the installed command finds a stall, from a path with spaces and Hangul', () => {
  writeFileSync(join(app, 'app.mjs'), `setTimeout(function slow() {\n${spin()}\n}, 50);`);
  expect(execSync('npx --offline loopscope run app.mjs 2>&1', { cwd: app, encoding: 'utf8' })).toContain(
    'slow at app.mjs:2',
  );
});

test.for(['cts', 'mts'])('its types check in a .%s file', async (extension) => {
  const file = `use.${extension}`;
  writeFileSync(
    join(app, file),
    `import { type Finding, monitor } from 'loopscope';
    import { simulate } from 'loopscope/sim';
    import { stringifyJson } from 'loopscope/work';
    monitor().on('finding', (finding: Finding) => finding.culprit?.line.toFixed());
    export const value: Promise<number> = simulate(async () => 1);
    export const text: Promise<string | undefined> = stringifyJson({});
    // @ts-expect-error
    monitor({ thresholdMs: 'soon' });`,
  );
  const options = ['--noEmit', '--strict', '--module', 'nodenext', '--types', 'node', '--typeRoots', bin('@types')];
  expect(await node([bin('typescript/bin/tsc'), ...options, file], { cwd: app })).toMatchObject({
    status: 0,
    stdout: '',
  });
});
