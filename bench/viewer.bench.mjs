// How large the pages are, how soon they open and how long a step takes, in Chromium.
// node bench/viewer.bench.mjs [stalls] [order] [small] [large] [huge]
import { execFileSync } from 'node:child_process';
import { createWriteStream, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { median, printTable, root } from './support.mjs';
import { recordingLines, scriptOf } from './viewer-data.mjs';

const OPENINGS = 5;
const STEPS = 200;
const folder = mkdtempSync(join(tmpdir(), 'loopscope-bench-'));
const html = join(folder, 'page.html');
const loopscope = (...args) =>
  execFileSync(process.execPath, [join(root, 'dist/cli.cjs'), ...args], { cwd: folder, stdio: 'ignore' });

const PAGES = {
  stalls: {
    sizes: { small: 100, large: 10_000, huge: 100_000 },
    async write(count) {
      const lines = Readable.from(recordingLines(count)).map((record) => `${JSON.stringify(record)}\n`);
      await pipeline(lines, createWriteStream(join(folder, 'recording.ndjson')));
      loopscope('report', '--html', html, 'recording.ndjson');
    },
    position: '#stall',
    actions: ['Next stall', 'Previous stall'],
  },
  order: {
    sizes: { small: 100, large: 100_000 },
    write(count) {
      writeFileSync(join(folder, 'script.cjs'), scriptOf(count));
      loopscope('explain', '--html', html, '--max-schedules', '1', '--timeout', '120', 'script.cjs');
    },
    position: '.position',
    actions: ['Next step', 'scrub'],
  },
};

/** In the page: from the start of navigation until the frame after the content is there. */
const timeToFirstFrame = () =>
  addEventListener('DOMContentLoaded', () =>
    requestAnimationFrame(() => setTimeout(() => (globalThis.openedAfterMs = performance.now()))),
  );

/** In the page: script, style and layout of each action, and then the frame that paints it. */
async function timeSteps({ actions, position, count }) {
  const times = [];
  const seen = new Set();
  for (let index = 0; index < count; index++) {
    const action = actions[Math.floor((index / count) * actions.length)];
    await new Promise(requestAnimationFrame);
    const start = performance.now();
    if (action === 'scrub') {
      const slider = document.querySelector('[type=range]');
      slider.value = (index * 7919) % slider.max;
      slider.dispatchEvent(new Event('input'));
    } else document.querySelector(`[aria-label="${action}"]`).click();
    // A task posted during a frame runs once that frame's style, layout and paint are done.
    await scheduler.postTask(() => {}, { priority: 'user-blocking' });
    times.push(performance.now() - start);
    seen.add(document.querySelector(position).textContent);
  }
  if (seen.size < 10) throw new Error('the page did not move');
  return times.sort((a, b) => a - b);
}

async function measure(browser, { position, actions }) {
  const openings = [];
  for (;;) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    await page.addInitScript(timeToFirstFrame);
    await page.goto(pathToFileURL(html).href);
    openings.push(await (await page.waitForFunction('globalThis.openedAfterMs')).jsonValue());
    const isLast = openings.length === OPENINGS;
    if (isLast) await page.locator(position).scrollIntoViewIfNeeded();
    const times = isLast && (await page.evaluate(timeSteps, { actions, position, count: STEPS }));
    const holds = /of ([\d,]+)/.exec(await page.textContent(position))[1];
    await page.close();
    if (times) return { holds, openMs: median(openings), times };
  }
}

const chosen = (names, fallback = names) => {
  const wanted = names.filter((name) => process.argv.includes(name));
  return wanted.length > 0 ? wanted : fallback;
};
const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
const browser = await chromium.launch({ executablePath });
const rows = [];
try {
  for (const name of chosen(Object.keys(PAGES))) {
    const page = PAGES[name];
    for (const size of chosen(Object.keys(page.sizes), ['small', 'large'])) {
      await page.write(page.sizes[size]);
      const { holds, openMs, times } = await measure(browser, page);
      rows.push({
        page: name,
        'findings or steps': holds,
        'before data, kB': statSync(join(root, 'dist', `${name}.html`)).size / 1e3,
        'file, MB': statSync(html).size / 1e6,
        'open, ms': openMs,
        'step median, ms': median(times),
        'step p95, ms': times[Math.floor(STEPS * 0.95)],
        'step worst, ms': times.at(-1),
      });
    }
  }
  printTable(`The viewer in Chromium ${browser.version()}`, rows);
} finally {
  await browser.close();
  rmSync(folder, { recursive: true, force: true });
}
