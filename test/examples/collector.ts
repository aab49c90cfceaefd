import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished } from 'vitest';
import { root, scratchDir } from '../support.ts';

export const serverFile = join(root, 'examples/log-collector/server.mjs');

/** Starts the collector on a free port. It is killed when the running test ends. */
export async function startCollector({ dir = scratchDir(), env = {}, command = [process.execPath, serverFile] } = {}) {
  const child = spawn(command[0], command.slice(1), {
    env: { ...process.env, HOST: '', PORT: '0', DATA_DIR: dir, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });
  const lines = [];
  const output = createInterface(child.stdout).on('line', (line) => lines.push(line));
  async function logged(pattern) {
    while (!lines.some((line) => pattern.test(line))) await once(output, 'line');
    return lines.find((line) => pattern.test(line));
  }
  const [url] = /http:[^"]+/.exec(await logged(/listening/i));

  async function post(body, headers = {}) {
    const response = await fetch(`${url}/logs`, { method: 'POST', body, headers, duplex: 'half' });
    return { status: response.status, ...JSON.parse((await response.text()) || '{}') };
  }

  /** A request whose body the test writes itself. */
  async function begin(length) {
    const socket = connect({ port: Number(new URL(url).port), host: '127.0.0.1', noDelay: true }).on('error', () => {});
    socket.write(`POST /logs HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: ${length}\r\n\r\n`);
    await once(socket, 'data');
    return { socket, answer: new Promise((resolve) => socket.once('data', (data) => resolve(String(data)))) };
  }
  return { child, exited, dir, url, logged, post, begin };
}

export const filesIn = (dir, ending = '') => readdirSync(dir).filter((name) => name.endsWith(ending));

/** Every stored line. Fails on a torn one. */
export function storedLines(dir) {
  return filesIn(dir, '.ndjson').flatMap((name) => {
    const lines = readFileSync(join(dir, name), 'utf8').split('\n');
    expect(lines.pop()).toBe('');
    for (const line of lines) JSON.parse(line);
    return lines;
  });
}

export const eventually = (read) => expect.poll(read, { timeout: 60_000, interval: 10 });
