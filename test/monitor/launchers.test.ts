import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../ports.mjs';
import { dist, node, root, scratchDir } from '../support.ts';
import { project, spin, until } from './support.ts';

const PLANTED = `setTimeout(function planted() { ${spin(300)} console.log('ran'); }, 100);`;

test("run starts an application under Yarn Plug'n'Play", async () => {
  const cwd = scratchDir();
  const manifest = {
    ...JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')),
    scripts: {},
    devDependencies: {},
  };
  cpSync(join(root, 'dist'), join(cwd, 'package/dist'), { recursive: true, filter: (path) => !path.endsWith('types') });
  writeFileSync(join(cwd, 'package/package.json'), JSON.stringify(manifest));
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ dependencies: { loopscope: 'file:./package' } }));
  writeFileSync(join(cwd, 'yarn.lock'), '');
  writeFileSync(join(cwd, 'app.cjs'), PLANTED);
  const env = {
    YARN_ENABLE_NETWORK: '0',
    YARN_ENABLE_TELEMETRY: '0',
    YARN_ENABLE_IMMUTABLE_INSTALLS: '0',
    YARN_GLOBAL_FOLDER: join(cwd, 'global'),
  };
  const yarn = (...args) => node([join(root, 'node_modules/@yarnpkg/cli-dist/bin/yarn.js'), ...args], { cwd, env });
  expect(await yarn('install')).toMatchObject({ status: 0 });
  const [bare, run, production] = await Promise.all([
    yarn('node', 'app.cjs'),
    yarn('loopscope', 'run', 'app.cjs'),
    yarn('node', '--require', 'loopscope/register', 'app.cjs'),
  ]);
  expect(bare).toMatchObject({ status: 0, stdout: 'ran\n' });
  for (const watched of [run, production])
    expect(watched).toMatchObject({ status: 0, stdout: 'ran\n', stderr: expect.stringContaining('planted') });
});

test("in PM2's cluster mode, the ecosystem file's variables apply and findings go to the application's log", async () => {
  const port = await freePort();
  const app = {
    script: 'app.cjs',
    exec_mode: 'cluster',
    node_args: `--require ${dist('register')}`,
    env: { LOOPSCOPE_PORT: port },
    error_file: 'error.log',
    out_file: 'out.log',
    merge_logs: true,
  };
  const cwd = project({
    'app.cjs': `${PLANTED} setInterval(() => {}, 1000);`,
    'ecosystem.config.cjs': `module.exports = ${JSON.stringify({ apps: [app] })};`,
  });
  // These two keep PM2 from asking the network for its latest version.
  const env = { PM2_HOME: scratchDir(), PM2_DISCRETE_MODE: 'true', PM2_DISABLE_VERSION_CHECK: 'true' };
  const pm2 = (...args) => node([join(root, 'node_modules/pm2/bin/pm2'), ...args], { cwd, env });
  onTestFinished(() => pm2('kill'));
  await pm2('start', 'ecosystem.config.cjs');
  const log = (name) => (existsSync(join(cwd, name)) ? readFileSync(join(cwd, name), 'utf8') : '');
  await until(() => log('error.log').includes('planted at app.cjs:1') && log('out.log') === 'ran\n');
  expect((await fetch(`http://127.0.0.1:${port}/live`)).status).toBe(200);
});

test.for([
  ['Bun', 'process.versions.bun = "1.3.0"'],
  ['Node', 'delete process.getBuiltinModule'],
])(
  'on a runtime that it does not support (%s), a preload says one line and the host runs',
  async ([name, disguise]) => {
    const cwd = project({ 'disguise.cjs': disguise });
    for (const preload of ['register', 'run-preload']) {
      expect(await node(['-r', './disguise.cjs', '-r', dist(preload), '-p', '1'], { cwd })).toMatchObject({
        status: 0,
        stdout: '1\n',
        stderr: expect.stringMatching(new RegExp(`^loopscope: .* on ${name}.*\\[LOOPSCOPE_UNSUPPORTED_RUNTIME]\\n$`)),
      });
    }
  },
);
