import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { freePort } from '../../../ports.mjs';
import { root, start } from '../../../support.ts';

export const APP = 'test/monitor/watchdog/status/fixtures/app.cjs';
export const REGISTER = ['--require', 'loopscope/register'];
export const eventually = (check) => vi.waitFor(check, { timeout: 45_000, interval: 25 });

/** The label of the fixture's line that ends with this comment. */
export function culprit(marker) {
  const lines = readFileSync(join(root, APP), 'utf8').split('\n');
  return `${APP}:${lines.findIndex((line) => line.endsWith(`// ${marker}`)) + 1}`;
}

export async function get(port, path, init) {
  const response = await fetch(`http://127.0.0.1:${port}${path}`, init);
  return { status: response.status, headers: response.headers, text: await response.text() };
}

export async function startApp(env = {}, args = [...REGISTER, APP], command = process.execPath) {
  const port = env.LOOPSCOPE_PORT ?? (await freePort());
  const { child, output } = start(command, args, { env: { LOOPSCOPE_PORT: port, ...env } });
  const appPort = () =>
    eventually(() => {
      expect(output.stdout).toMatch(/listening \d+\n/);
      return /listening (\d+)/.exec(output.stdout)[1];
    });
  const status = (path, init) => get(port, path, init);
  const app = {
    child,
    output,
    port,
    appPort,
    status,
    ask: async (path) => get(await appPort(), path),
    health: async () => JSON.parse((await status('/health')).text),
    /** The value of the one series whose line starts with this. */
    async metric(series) {
      const line = (await status('/metrics')).text.split('\n').find((each) => each.startsWith(series));
      return Number(line?.split(' ').at(-1));
    },
    ready: () => eventually(async () => expect((await status('/ready')).status).toBe(200)),
    /** On a crowded machine a short stall can rightly be put down to the process not running, so this asks again. */
    stallUntil: (path, series) =>
      eventually(async () => {
        await app.ask(path);
        expect(await app.metric(series)).toBeGreaterThan(0);
      }),
  };
  return app;
}
