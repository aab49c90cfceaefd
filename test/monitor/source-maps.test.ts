import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { root } from '../support.ts';
import { marked, project, record, spin } from './support.ts';

const SOURCE = `interface Order {
  id: number;
}
type Totals = { count: number };

function price(order: Order): { total: number } {
  const start = order.id;
  ${spin()} // CULPRIT
  return { total: start };
}
setTimeout(() => console.log(price({ id: 1 })), 50);
`;

const bundle = (dir, options) =>
  buildSync({ entryPoints: [join(dir, 'src/app.ts')], outfile: join(dir, 'out/app.cjs'), bundle: true, ...options });

test.for([
  { sourcemap: true },
  { sourcemap: 'inline' },
  { sourcemap: true, minify: true },
  { sourcemap: true, sourcesContent: false },
])('a bundle maps back: %j', async (options) => {
  const dir = project({ 'src/app.ts': SOURCE }, '주문 service');
  bundle(dir, options);
  const { findings, stderr } = await record(dir, ['out/app.cjs']);
  expect(findings[0].culprit).toMatchObject(marked(join(dir, 'src/app.ts')));
  expect(stderr).toMatch(/> +8 \| +for \(let n/);
});

test('a broken map falls back to the generated position', async () => {
  const dir = project({ 'src/app.ts': SOURCE });
  bundle(dir, { sourcemap: true });
  writeFileSync(join(dir, 'out/app.cjs.map'), '{"version":3,"mapp');
  const [{ culprit, excerpts }] = (await record(dir, ['out/app.cjs'])).findings;
  expect(culprit.file).toBe(join(dir, 'out/app.cjs'));
  expect(excerpts[0].lines[culprit.line - excerpts[0].firstLine]).toContain('for (let n');
});

test('tsx, which compiles in memory', async () => {
  const dir = project({ 'app.ts': SOURCE });
  const { findings } = await record(dir, [
    '--',
    process.execPath,
    join(root, 'node_modules/tsx/dist/cli.mjs'),
    'app.ts',
  ]);
  expect(findings.find(({ culprit }) => culprit?.function === 'price').culprit).toMatchObject(
    marked(join(dir, 'app.ts')),
  );
});

test('Jest, whose maps Node never sees', async () => {
  const dir = project({
    'package.json': '{}',
    'slow.test.js': `jest.mock('node:os');\n\n\n\n\n\n\n\ntest('slow', async () => {\n await new Promise((resolve) => setTimeout(resolve, 50));\n\n\n ${spin()} // CULPRIT\n});`,
  });
  const { findings } = await record(dir, [join(root, 'node_modules/jest/bin/jest.js'), '--no-cache']);
  expect(findings.find(({ culprit }) => culprit?.file.endsWith('slow.test.js')).culprit).toMatchObject(
    marked(join(dir, 'slow.test.js')),
  );
});

test('a file with CRLF and a byte order mark gives the same line', async () => {
  const code = `\ufeff(function () {\r\n\r\nsetTimeout(() => {\r\n  require('node:child_process').execSync('sleep 0.3'); // CULPRIT\r\n}, 50);\r\n})();\r\n`;
  const dir = project({ 'app.cjs': code }, '한글 folder');
  const [finding] = (await record(dir, ['app.cjs'])).findings;
  expect(finding.culprit).toMatchObject(marked(join(dir, 'app.cjs')));
  expect(finding.excerpts[0].lines.join()).not.toContain('\r');
});
