import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bandOf, bucketOf } from '../../src/model/routes.ts';
import { loopscope, scratchDir } from '../support.ts';
import { BROWSERS, button, expectUsable, HOSTILE, open, PHONE, texts } from './browser.ts';

const origin = { time: new Date(0).toISOString(), hostname: 'a', pid: 7, threadId: 0 };
const at = { file: '/srv/app.js', line: 39, function: 'store' };
const stretch = (kind, fromMs, ms, more) => ({
  kind,
  fromMs,
  ms,
  at: null,
  behind: null,
  on: null,
  estimated: false,
  ...more,
});
const slowRequest = (ms) => ({
  time: origin.time,
  ms,
  stretches: [
    stretch('queued', 0, ms / 2, { behind: HOSTILE, at, estimated: true }),
    stretch('running', ms / 2, ms / 2),
  ],
  loop: [{ fromMs: 0, ms: ms / 2, by: HOSTILE, at }],
});
const route = (name, ms, part, slowest) => ({
  route: name,
  latencies: [[bucketOf(ms), 10]],
  bands: [{ band: bandOf(bucketOf(ms)), count: 10, parts: [{ ms: ms * 10, ...part }] }],
  slowest,
});
const RECORDS = [
  {
    type: 'header',
    format: 'loopscope',
    version: 1,
    ...origin,
    node: '22.0.0',
    title: 'app.js',
    cwd: '/srv',
    thresholdMs: 50,
    launcher: false,
  },
  {
    type: 'routes',
    ...origin,
    sampled: false,
    places: [at],
    routes: [
      route('GET /feed', 128, { kind: 'waiting', on: 'socket', at: 0, requests: 10, times: 1500 }, []),
      route('GET /health', 512, { kind: 'queued', behind: HOSTILE, lines: [[0, 5120]] }, [
        slowRequest(600),
        slowRequest(400),
      ]),
    ],
  },
];

async function report(...options) {
  const cwd = scratchDir();
  writeFileSync(join(cwd, 'app.ndjson'), RECORDS.map((record) => `${JSON.stringify(record)}\n`).join(''));
  return { cwd, ...(await loopscope(['report', ...options, 'app.ndjson', 'app.ndjson'], { cwd })) };
}

test('report gives routes as text and as JSON, and counts a record that it reads twice once', async () => {
  expect((await report()).stdout).toMatch(/GET \/feed +10 +128 ms +128 ms +100% waiting at app\.js:39, 150 times/);
  expect(JSON.parse((await report('--json')).stdout).routes).toMatchObject([
    { route: 'GET /health', count: 10, p99Ms: 512, slow: [{ kind: 'queued', behind: HOSTILE, at }] },
    { route: 'GET /feed', slow: [{ kind: 'waiting', on: 'socket', times: 150 }] },
  ]);
});

describe.each(BROWSERS)('in %s', (browser) => {
  test('the Stalls page lists routes, and draws their slow requests', async () => {
    const { cwd } = await report('--html', 'page.html');
    const page = await open(join(cwd, 'page.html'), { browser, viewport: PHONE.viewport });
    await texts(page, '.route-name').toEqual(['GET /health', 'GET /feed']);
    await button(page, '400 ms').click();
    await texts(page, 'li.waterfall-row').toEqual([
      `200 ms queued behind ${HOSTILE}: store at app.js:39, before Node read it (an estimate)`,
      '200 ms running',
      `200 ms ${HOSTILE}: store at app.js:39`,
    ]);
    await expectUsable(page);
    await button(page, /GET \/feed/).click();
    await texts(page, '.route-advice').toEqual([expect.stringContaining('150 times')]);
  });
});
