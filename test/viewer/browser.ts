import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import axe from 'axe-core';
import { chromium, firefox } from 'playwright-core';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { findProgram } from '../support.ts';

export const executablePath = findProgram('chromium');
const firefoxPath = findProgram('firefox-esr');
/** The browsers that are installed, for `describe.each`. Give one to `open` as its `browser` option. */
export const BROWSERS = [executablePath && 'chromium', firefoxPath && 'firefox'].filter(Boolean);
/** Runs every test in every browser, and the whole course at both sizes with axe on each lesson. It takes minutes. */
export const IS_THOROUGH = Boolean(process.env.LOOPSCOPE_TEST_THOROUGH);
/** `test`, for a test that depends little on the browser, and so usually runs only in the first. */
export const testOnceIn = (browser) => (IS_THOROUGH || browser === BROWSERS[0] ? test : () => {});
export const HOSTILE = '</script><img src=x onerror="alert(1)"><!-- 한글 $& &amp;';

const LAPTOP = { viewport: { width: 1280, height: 800 } };
export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

const downloadsPath = mkdtempSync(join(tmpdir(), 'loopscope-test-'));
// The `moz-firefox` channel drives a stock Firefox through WebDriver BiDi. From 1.65, Playwright opens each page with
// `emulation.setMediaFeaturesOverride`, which Firefox ESR 153 lacks, so package.json holds it at 1.64.
const LAUNCHERS = {
  chromium: () => chromium.launch({ executablePath, downloadsPath }),
  firefox: () => firefox.launch({ channel: 'moz-firefox', executablePath: firefoxPath, downloadsPath }),
};
const launched = {};
afterAll(async () => {
  await Promise.all(Object.values(launched).map(async (browser) => (await browser).close()));
  rmSync(downloadsPath, { recursive: true, force: true });
});

/** The text of the file that `action` downloads, once it has `ending`. Firefox raises no event for a download. */
export async function downloaded(action, ending) {
  const earlier = readdirSync(downloadsPath);
  await action();
  const read = () =>
    readdirSync(downloadsPath)
      .filter((name) => !earlier.includes(name) && !/\.(part|crdownload)$/.test(name))
      .map((name) => readFileSync(join(downloadsPath, name), 'utf8'))
      .find((text) => text.endsWith(ending));
  await expect.poll(read, { timeout: 20_000 }).toBeDefined();
  return read();
}

/**
 * Opens a file, or the address of a local server. The test fails if the page logs, throws, opens a dialog, or asks for
 * anything but that file or that server. `expected` matches the messages that the test means to cause.
 */
export async function open(target, options = {}) {
  const { hash = '', browser = 'chromium', expected, ...device } = options;
  launched[browser] ??= LAUNCHERS[browser]();
  const page = await (await launched[browser]).newPage({ ...LAPTOP, ...device });
  const isServed = target.startsWith('http://');
  const url = isServed ? target : pathToFileURL(target).href;
  const isOwn = (asked) =>
    asked.startsWith('data:') ||
    (isServed ? new URL(asked).origin === new URL(url).origin : asked.split('#')[0] === url);
  const problems = [];
  page.on('console', (message) => problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.stack));
  page.on('dialog', (dialog) => problems.push(dialog.message()));
  page.on('request', (request) => isOwn(request.url()) || problems.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(problems.filter((text) => !expected?.test(text))).toEqual([]);
  });
  await page.goto(url + hash);
  return page;
}

export const button = (page, name) => page.getByRole('button', { name, exact: typeof name === 'string' });

/** The text of each match, with white space as the eye sees it. Poll it, as a page redraws after the event. */
export const texts = (page, selector) =>
  expect.poll(
    async () => (await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim()),
    {
      timeout: 20_000,
      interval: 10,
    },
  );

// As the page's own button does it, since Firefox cannot emulate the system's setting.
const setColorScheme = (page, value) =>
  page.evaluate((scheme) => (document.documentElement.style.colorScheme = scheme), value);

/** No axe-core violation of any weight in either theme, and nothing wider than the screen. */
export async function expectUsable(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of ['light', 'dark']) {
    await setColorScheme(page, colorScheme);
    const rules = colorScheme === 'dark' ? { runOnly: ['color-contrast'] } : {};
    const { violations } = await page.evaluate((options) => globalThis.axe.run({ preload: false, ...options }), rules);
    expect(violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme}, ${id}: ${html}`))).toEqual(
      [],
    );
  }
  await setColorScheme(page, '');
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(
    page.viewportSize().width,
  );
}

/** Whether the first match of each selector is wholly on the screen, with nothing over its middle. */
export const isTogetherOnScreen = (page, selectors) =>
  page.evaluate(
    (all) =>
      all.every((selector) => {
        const element = document.querySelector(selector);
        const { top, bottom, left, width } = element.getBoundingClientRect();
        return (
          top >= 0 &&
          bottom <= innerHeight &&
          element.contains(document.elementFromPoint(left + width / 2, (top + bottom) / 2))
        );
      }),
    selectors,
  );
