import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export const root = resolve(import.meta.dirname, '..');
export const dist = (name) => join(root, 'dist', `${name}.cjs`);

/** Runs this Node to its end, from the package's root unless told otherwise. */
export async function node(args, { input = '', env = {}, ...options } = {}) {
  const child = spawn(process.execPath, args, {
    cwd: root,
    env: { ...process.env, NO_COLOR: '1', ...env },
    ...options,
  });
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [status, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  return { stdout, stderr, status, signal };
}

/** Starts a program in a process group of its own, which ends with the test. */
export function start(command, args, { env = {}, ...options } = {}) {
  const child = spawn(command, args, {
    cwd: root,
    detached: true,
    env: { ...process.env, NO_COLOR: '1', ...env },
    ...options,
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const closed = once(child, 'close');
  onTestFinished(async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
    await closed;
  });
  return { child, output, closed };
}

export const startNode = (args, options) => start(process.execPath, args, options);

export const loopscope = (args, options = {}) => node([dist('cli'), ...args], options);

/** An empty folder that is removed when the running test ends. */
export function scratchDir() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'loopscope-test-')));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** The path of a program that some tests need, or undefined after saying that they are skipped. */
export function findProgram(name, moreFolders = []) {
  const folders = [...process.env.PATH.split(delimiter), ...moreFolders];
  const found = folders.map((folder) => join(folder, name)).find((file) => existsSync(file));
  if (found) return found;
  if (process.env.LOOPSCOPE_TEST_REQUIRE_PROGRAMS) throw new Error(`${name} is not installed`);
  process.stderr.write(`SKIPPED: the tests that need ${name}, which is not installed.\n`);
}
