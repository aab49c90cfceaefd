import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { asRecord } from '../../../src/model/recording-schema.ts';
import { RouteTally } from '../../../src/model/route-tally.ts';
import { dist, scratchDir, startNode } from '../../support.ts';
import { until } from '../support.ts';

export const fixture = (name) => join(import.meta.dirname, 'fixtures', name);

/** The routes of a recording, by name. */
export function routesIn(file) {
  const tally = new RouteTally();
  for (const line of readFileSync(file, 'utf8').split('\n').slice(0, -1)) {
    const record = asRecord(JSON.parse(line));
    if (record?.type === 'routes') tally.add(record);
  }
  return Object.fromEntries(tally.read().map((route) => [route.route, route]));
}

/** Runs a server, which prints its port and exits on `/quit`, under `run` or under `register`. */
export async function serve(args, { env = {}, register = false } = {}) {
  const file = join(scratchDir(), 'recording.ndjson');
  const { output, closed } = register
    ? startNode(['--require', dist('register'), ...args], { env: { LOOPSCOPE_JSON: file, ...env } })
    : startNode([dist('cli'), 'run', '--json', file, ...args], { env });
  let hasEnded = false;
  closed.then(() => (hasEnded = true));
  await until(() => hasEnded || output.stdout.includes('\n'));
  expect(hasEnded, output.stderr).toBe(false);
  const port = Number.parseInt(output.stdout);
  const agent = new Agent({ keepAlive: true });
  onTestFinished(() => agent.destroy());
  const open = (path, options) => request({ agent, host: '127.0.0.1', port, path, ...options });
  const get = (path) =>
    new Promise((resolve, reject) =>
      open(path)
        .on('response', (r) => resolve(text(r)))
        .on('error', reject)
        .end(),
    );
  async function end(quit = get) {
    await quit('/quit').catch(() => {});
    await closed;
    expect(output.stderr).not.toContain('LOOPSCOPE_');
    return routesIn(file);
  }
  return { port, file, output, open, get, end };
}

/** A route's largest part of one kind. On a loaded machine, any request may also run or queue for long. */
export const largest = (route, kind) => route.slow.find((part) => part.kind === kind);
