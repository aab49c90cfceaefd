// Runs published programs bare, under `loopscope run` and under --cpu-prof: node bench/real-software.mjs [NAME…]
import { execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { printTable, root } from './support.mjs';

const cwd = join(root, 'bench/software');
if (!existsSync(join(cwd, 'node_modules')))
  execSync('npm install --no-package-lock --no-audit --no-fund', { cwd, stdio: 'inherit' });
const scratch = mkdtempSync(join(tmpdir(), 'loopscope-software-'));
const PORT = '39517';
const env = { ...process.env, PORT, NEXT_TELEMETRY_DISABLED: '1', NO_COLOR: '1' };
const lodash = 'node_modules/lodash/lodash.js';
writeFileSync(
  join(scratch, 'big.js'),
  Array.from({ length: 30_000 }, (_, n) => `export const v${n} = () => import.meta.url + ${n};`).join('\n'),
);

/** `path` marks a server, whose answer is compared in place of its output. */
const PROGRAMS = {
  ESLint: { args: ['node_modules/eslint/bin/eslint.js', '--stdin'], input: lodash },
  Prettier: { args: ['node_modules/prettier/bin/prettier.cjs', '--parser', 'babel'], input: lodash },
  webpack: {
    args: [
      'node_modules/webpack/bin/webpack.js',
      `./${lodash}`,
      '--mode',
      'development',
      '--devtool',
      'source-map',
      '--stats',
      'none',
      '-o',
      scratch,
    ],
    output: join(scratch, 'main.js'),
  },
  Vite: {
    args: [join(root, 'node_modules/vite/bin/vite.js'), scratch, '--port', PORT, '--host', '127.0.0.1'],
    path: '/big.js',
  },
  NestJS: { args: ['node_modules/ts-node/dist/bin.js', '--transpile-only', 'nest/main.ts'], path: '/' },
  'Next.js': {
    before: 'node node_modules/next/dist/bin/next build next --no-lint',
    args: ['node_modules/next/dist/bin/next', 'start', 'next', '-p', PORT, '-H', '127.0.0.1'],
    path: '/',
  },
  Jest: { args: [join(root, 'node_modules/jest/bin/jest.js'), '--rootDir', 'jest', '--runInBand'] },
};

async function answerOf(path) {
  for (let attempt = 0; attempt < 600; attempt++) {
    const response = await fetch(`http://127.0.0.1:${PORT}${path}`).catch(() => sleep(100));
    if (response) return `${response.status} ${await response.text()}`;
  }
  throw new Error('The server did not start.');
}

async function behaviour({ args, input, output, path }, before) {
  const stopper = path ? ['--require', './stop-on-message.cjs'] : [];
  const child = spawn(process.execPath, [...before, ...stopper, ...args], {
    cwd,
    env,
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const ended = Promise.all([text(child.stdout), once(child, 'close')]);
  let answer;
  for (let request = 0; path && request < 5; request++) answer = await answerOf(path);
  child.stdin.end(path ? 'stop' : input && readFileSync(join(cwd, input)));
  const [stdout, [status]] = await ended;
  return JSON.stringify([status, answer ?? (output ? readFileSync(output, 'utf8') : stdout)]);
}

const packageOf = (file) =>
  /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file)?.[1] ?? (file.startsWith('node:') || !file ? null : 'application');

/** Packages by the time that V8's own profile gives them, counting Node's code for whoever called it. */
function packagesByTime(folder) {
  const totals = new Map();
  for (const file of readdirSync(folder)) {
    const { nodes } = JSON.parse(readFileSync(join(folder, file), 'utf8'));
    const byId = new Map(nodes.map((node) => [node.id, node]));
    const visit = ({ callFrame, hitCount, children = [] }, inherited) => {
      const owner = packageOf(callFrame.url) ?? inherited;
      if (owner) totals.set(owner, (totals.get(owner) ?? 0) + hitCount);
      for (const id of children) visit(byId.get(id), owner);
    };
    visit(nodes[0], null);
  }
  return [...totals].sort((a, b) => b[1] - a[1]).map(([name]) => name);
}

function topCause(file) {
  const records = readFileSync(file, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const findings = [
    ...new Map(records.filter(({ culprit }) => culprit).map((finding) => [finding.id, finding])).values(),
  ];
  const totals = new Map();
  for (const { culprit, durationMs } of findings)
    totals.set(packageOf(culprit.file), (totals.get(packageOf(culprit.file)) ?? 0) + durationMs);
  const [[name] = []] = [...totals].sort((a, b) => b[1] - a[1]);
  return {
    name,
    finding: findings
      .filter(({ culprit }) => packageOf(culprit.file) === name)
      .sort((a, b) => b.durationMs - a.durationMs)[0],
  };
}

const wanted = process.argv.slice(2);
const rows = [];
for (const [name, program] of Object.entries(PROGRAMS).filter(
  ([name]) => wanted.length === 0 || wanted.includes(name),
)) {
  if (program.before) execSync(program.before, { cwd, env, stdio: 'ignore' });
  const [recording, profiles] = [join(scratch, `${name}.ndjson`), join(scratch, `${name}-profiles`)];
  const bare = await behaviour(program, []);
  const watched = await behaviour(program, [
    join(root, 'dist/cli.cjs'),
    'run',
    '--json',
    recording,
    '--',
    process.execPath,
  ]);
  await behaviour(program, ['--cpu-prof', '--cpu-prof-dir', profiles]);
  if (process.env.SHOW) execSync(`node dist/cli.cjs report "${recording}"`, { cwd: root, stdio: 'inherit' });
  const top = topCause(recording);
  rows.push({
    Program: name,
    'Same as bare': bare === watched ? 'yes' : 'NO',
    'Most time lost in': top.name,
    'Longest stall there': top.finding?.culprit.function,
    '--cpu-prof, top three': packagesByTime(profiles).slice(0, 3).join(', '),
  });
}
printTable('Published programs', rows);
rmSync(scratch, { recursive: true });
