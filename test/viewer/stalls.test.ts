import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { header as headerWith } from '../model/support.ts';
import { loopscope, scratchDir } from '../support.ts';
import { BROWSERS, button, executablePath, expectUsable, HOSTILE, open, PHONE, texts } from './browser.ts';

const at = (second, threadId = 0) => ({ time: new Date(second * 1000).toISOString(), hostname: 'a', pid: 7, threadId });
const place = (name, line, file = '/srv/app.js') => ({ file, line, function: name });
const header = headerWith(at(0));
const windowAt = (second, maxMs, threadId = 0) => ({
  type: 'window',
  ...at(second, threadId),
  durationMs: 1000,
  delay: { count: 9, minMs: 0, meanMs: 1, maxMs, stddevMs: 0, p50Ms: 1, p90Ms: 1, p99Ms: 1, buckets: [[1, 9]] },
  utilization: maxMs / 1000,
  poolWaitMs: second === 6 ? 150 : 0,
});

function stall(second, name, line, durationMs, more = {}) {
  const culprit = place(name, line);
  const router = (depth) => ({ ...place(`layer${depth}`, 1, '/srv/node_modules/router/index.js'), parent: depth - 1 });
  const frames = [0, 1, 2]
    .map(router)
    .concat({ ...culprit, parent: 2 }, { ...place(`helper${second}`, 90), parent: 3 });
  return {
    type: 'finding',
    id: `stall-${second}`,
    ...at(second),
    kind: 'block',
    phase: 'poll',
    durationMs,
    culprit,
    stack: [culprit, place('route', 2)],
    advice: `Advice for ${name}.`,
    excerpts: [{ file: culprit.file, firstLine: line - 1, lines: [`// seen in second ${second}`, `${name}(input);`] }],
    samples: { intervalMs: durationMs / 4, frames, ticks: [3, 4, 4, 4] },
    ...more,
  };
}

const RECORDS = [
  header,
  stall(1, 'parse', 10, 400, { route: 'POST /logs' }),
  stall(3, 'parse', 10, 300, { route: 'POST /logs' }),
  stall(4, 'parse', 10, 100, { route: 'PUT /logs' }),
  stall(5, 'render', 20, 500, { route: 'GET /' }),
  stall(6, 'hash', 30, 150, { kind: 'pool', phase: null, route: 'GET /', samples: undefined }),
  stall(8, 'resize', 40, 200, at(8, 1)),
  { type: 'repeats', ...at(9), of: 'stall-1', count: 2, totalMs: 200, maxMs: 100 },
  ...[1, 400, 1, 300, 100, 500, 1, 1, 1, 1].map((maxMs, second) => windowAt(second, maxMs)),
  windowAt(8, 200, 1),
];

async function report(records, baseline?: object[]) {
  const cwd = scratchDir();
  const lines = (list) => list.map((record) => `${JSON.stringify(record)}\n`).join('');
  if (baseline) writeFileSync(join(cwd, 'before.ndjson'), lines(baseline));
  const args = ['report', '--html', 'stalls.html', ...(baseline ? ['--baseline', 'before.ndjson'] : []), '-'];
  expect(await loopscope(args, { cwd, input: lines(records) })).toMatchObject({ status: 0, stderr: '' });
  return join(cwd, 'stalls.html');
}

const causes = (page) => texts(page, '.cause .what, .cause .lost');

async function pointAt(page, second, thread = 0) {
  const lane = page.locator('.lane').nth(thread);
  await lane.scrollIntoViewIfNeeded();
  const { x, y, width } = await lane.boundingBox();
  await page.mouse.move(x + (width * second) / 10, y + 20);
}

describe.each(BROWSERS)('the Stalls page in %s', (browser) => {
  test('ranks causes, shows each in full, and filters by kind and route', async () => {
    const page = await open(await report(RECORDS), { browser });
    await texts(page, 'h1').toEqual(['POST /logs blocked the loop 4 times, for 900 ms: parse at app.js:10']);
    await texts(page, '.route-split').toEqual(['This line by route: POST /logs 900 ms (4×), PUT /logs 100 ms (1×)']);
    await causes(page).toEqual([
      'parse app.js:10',
      '1.0 s',
      'render app.js:20',
      '500 ms',
      'resize app.js:40',
      '200 ms',
      'hash app.js:30',
      '150 ms',
    ]);
    await button(page, /render app/).click();
    await texts(page, '.excerpt .here code').toEqual(['render(input);']);
    await texts(page, '.advice p').toEqual(['Advice for render.']);
    await texts(page, '.detail dd').toEqual(['poll', 'GET /', '500 ms']);
    await texts(page, '.detail .stack li').toEqual(['render app.js:20', 'route app.js:2']);
    await expectUsable(page);

    await page.getByLabel('Route', { exact: true }).selectOption('PUT /logs');
    await causes(page).toEqual(['parse app.js:10', '100 ms']);
    await texts(page, '.filtered').toEqual(['With this filter, 1 stall from 1 cause cost 100 ms.']);
    await texts(page, 'h1').toEqual([expect.stringMatching(/^PUT \/logs blocked the loop for 100 ms/)]);
    await texts(page, '.excerpt code').toEqual(['// seen in second 4', 'parse(input);']);
    await button(page, 'Thread pool').click();
    await causes(page).toEqual([]);
    await button(page, 'Clear the filters').click();
    await button(page, 'Thread pool').click();
    await causes(page).toEqual(['hash app.js:30', '150 ms']);
    await texts(page, '.thread-name').toEqual(['app.js, pid 7 1 stall', 'app.js, pid 7, worker 1 0 stalls']);
  });

  test('zooms the timeline, and shows the flame graph of the stall that is picked', async () => {
    const page = await open(await report(RECORDS), { browser });
    const peaks = () => texts(page, '.chart-name > :nth-child(2)');
    await peaks().toEqual(['peak 500 ms', 'peak 50%', 'peak 150 ms']);
    await pointAt(page, 3.1);
    await texts(page, '.timeline-hint').toEqual([expect.stringContaining('longest delay 300 ms, utilization 30%')]);
    await page.mouse.down();
    await page.mouse.up();
    await texts(page, '#stall').toEqual(['Stall 2 of 6']);
    await texts(page, '.flame button').toEqual([
      'The whole stall',
      '3 frames of router',
      'parse app.js:10',
      'helper3 app.js:90',
    ]);

    await pointAt(page, 2.2);
    await page.mouse.down();
    await pointAt(page, 4.8);
    await page.mouse.up();
    await peaks().toEqual(['peak 300 ms', 'peak 30%', 'peak 0 ms']);
    await button(page, 'Show all').click();
    await peaks().toContain('peak 500 ms');
    await button(page, 'Zoom in').press('Enter');
    await peaks().toEqual(['peak 500 ms', 'peak 50%', 'peak 150 ms']);
    await texts(page, '.axis span').not.toContain('0 s');

    await button(page, 'The whole stall').focus();
    for (let depth = 0; depth < 3; depth++) await page.keyboard.press('ArrowDown');
    await texts(page, '.flame-readout').toEqual(['helper3 app.js:90 3 of 4 samples, about 225 ms']);
    await page.getByLabel('Show every frame').check();
    await texts(page, '.flame .package').toHaveLength(3);
    for (let step = 0; step < 4; step++) await button(page, 'Next stall').press('Enter');
    await texts(page, '.thread-name[aria-expanded="true"]').toEqual(['app.js, pid 7, worker 1 1 stall']);
    await peaks().toContain('peak 200 ms');
  });

  test('reads out the lane under the pointer, and shows stalls that were only counted', async () => {
    const page = await open(await report(RECORDS), { browser });
    await texts(page, '.thread-name').toContain('app.js, pid 7 7 stalls, 2 of them only counted (dashed)');
    expect(await page.locator('.lane .counted').first().getAttribute('d')).toMatch(/^M\d+ \d+H\d+$/);
    await pointAt(page, 8.5, 1);
    await texts(page, '.timeline-hint').toEqual([expect.stringContaining('longest delay 200 ms')]);
  });

  test('opens a deep flame graph at its hot frame, which a built-in has too', async () => {
    const frames = Array.from({ length: 45 }, (_, depth) => ({
      ...place(`level${depth}`, depth + 1),
      parent: depth - 1,
    }));
    const samples = { intervalMs: 100, frames, ticks: [44, 44, 44] };
    const deep = stall(1, 'level44', 45, 300, { samples, activity: 'json', native: 'JSON.parse' });
    const page = await open(await report([header, deep]), { browser });
    await texts(page, '.flame .runtime').toContain('JSON.parse');
    const [view, hot] = await Promise.all(
      ['.flame-scroll', '.flame button:last-child'].map((part) => page.locator(part).boundingBox()),
    );
    expect(hot.y + hot.height / 2).toBeLessThan(view.y + view.height);
  });

  test("shows the application's call with its parts, the busiest lines, and each route against its own baseline", async () => {
    const parts = [
      { name: 'sequelize', ms: 300 },
      { name: 'pg', ms: 100 },
    ];
    const query = (second, route) =>
      stall(second, 'build', 3, 400, {
        culprit: place('build', 3, '/srv/node_modules/sequelize/model.js'),
        caller: place('list', 16),
        call: 'Order.findAll',
        package: 'sequelize',
        parts,
        route,
      });
    const busy = { ...windowAt(0, 900), busiest: [{ ...place('price', 50), ms: 600 }] };
    const now = [header, busy, query(1, 'GET /a'), ...[2, 3, 4, 5].map((second) => query(second, 'GET /b'))];
    const page = await open(await report(now, [header, query(1, 'GET /a'), query(2, 'GET /b')]), { browser });
    await causes(page).toEqual(['Order.findAll app.js:16', '2.0 s']);
    await texts(page, '.detail dd').toContain('sequelize 75%, pg 25%');
    await texts(page, '.busiest li').toContain('600 ms price at app.js:50');
    await texts(page, '.tag').toEqual(['worse']);
    await page.getByLabel('Route', { exact: true }).selectOption('GET /a');
    await texts(page, '.tag').toEqual(['same']);
  });
});

describe.skipIf(!executablePath)('the Stalls page', () => {
  test('names the line that a real run blocked on', async () => {
    const cwd = scratchDir();
    const source = [
      'setTimeout(function spin() {',
      '  for (const end = Date.now() + 600; Date.now() < end; );',
      '}, 100);',
    ];
    writeFileSync(join(cwd, 'app.cjs'), `${source.join('\n')}\nprocess.exitCode = 3;`);
    expect((await loopscope(['run', '--html', 'stalls.html', 'app.cjs'], { cwd })).status).toBe(3);
    const page = await open(join(cwd, 'stalls.html'));
    await button(page, /spin app\.cjs:2/).click();
    await texts(page, '.excerpt .here code').toEqual([source[1].trim()]);
    await texts(page, '.flame .own').toContain('spin app.cjs:1');
  });

  test("saves a stall as a profile that Chromium's own DevTools reads", async () => {
    const page = await open(await report(RECORDS));
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Save .cpuprofile').click()]);
    expect(download.suggestedFilename()).toBe('stall-1.cpuprofile');
    const profile = JSON.parse(readFileSync(await download.path(), 'utf8'));

    const devtools = await page.context().browser().newPage();
    await devtools.goto('devtools://devtools/bundled/models/cpu_profile/cpu_profile.js');
    const calls = await devtools.evaluate(`import(location.href).then(({ CPUProfileDataModel }) => {
      const nodes = new CPUProfileDataModel.CPUProfileDataModel(${JSON.stringify(profile)}).nodes();
      return nodes.map((node) => [node.functionName, node.lineNumber + 1, Math.round(node.self)]);
    })`);
    expect(calls).toEqual(
      expect.arrayContaining([
        ['parse', 10, 100],
        ['helper1', 90, 300],
      ]),
    );
  });

  test('marks each cause against a baseline, on a phone', async () => {
    const before = [
      header,
      stall(1, 'parse', 12, 60),
      stall(2, 'render', 20, 2000),
      stall(3, 'resize', 40, 200),
      stall(4, 'sort', 70, 90),
    ];
    const page = await open(await report(RECORDS, before), PHONE);
    await texts(page, '.tag').toEqual(['worse', 'better', 'same', 'new', 'fixed']);
    await texts(page, '.fixed-causes li').toEqual([expect.stringContaining('sort at app.js:70')]);
    await expectUsable(page);
  });

  test('shows markup and Hangul as text', async () => {
    const page = await open(
      await report([{ ...header, title: HOSTILE }, stall(1, HOSTILE, 10, 400, { route: HOSTILE })]),
    );
    await texts(page, 'h1').toEqual([
      `${HOSTILE} blocked the loop for 400 ms in the poll phase: ${HOSTILE} at app.js:10`,
    ]);
    await texts(page, '.excerpt .here code').toEqual([`${HOSTILE}(input);`]);
    await texts(page, 'option').toEqual(['All routes', HOSTILE]);
    expect(await page.title()).toContain(HOSTILE);
    expect(await page.locator('img').count()).toBe(0);
  });

  test('says what to try when nothing blocked, and switches its theme', async () => {
    const page = await open(await report([header, windowAt(0, 2)]));
    await texts(page, 'h1').toEqual([expect.stringContaining('Nothing blocked the loop')]);
    await texts(page, 'h2').toEqual(['Expected a stall?', 'Timeline']);
    await expectUsable(page);
    const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    const before = await background();
    await button(page, 'Switch between light and dark').click();
    expect(await background()).not.toBe(before);
    await texts(await open(await report([{ message: 'listening' }])), 'h1').toEqual(['The input holds no findings.']);
  });
});

test('the Stalls page holds only the source lines that it can show', async () => {
  const stray = { file: '/srv/other.js', firstLine: 1, lines: ['// seen in second 99'] };
  const [first, longest, ...rest] = RECORDS;
  const html = readFileSync(
    await report([first, { ...longest, excerpts: [...longest.excerpts, stray] }, ...rest]),
    'utf8',
  );
  expect(html.match(/(?<=seen in second )\d+/g)).toEqual(['1', '4', '5', '6', '8']);
});
