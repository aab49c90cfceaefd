import { pathToFileURL } from 'node:url';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { afterAll, expect, onTestFinished } from 'vitest';
import { findProgram } from '../support.ts';

export const executablePath = findProgram('chromium');
export const HOSTILE = '</script><img src=x onerror="alert(1)"><!-- 한글 $& &amp;';

const LAPTOP = { viewport: { width: 1280, height: 800 } };
export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

let launched;
afterAll(async () => (await launched)?.close());

/** Opens a page from disk. The test fails if the page logs, throws, opens a dialog or asks for anything else. */
export async function open(file, options = {}) {
  launched ??= chromium.launch({ executablePath });
  const { hash = '', ...device } = options;
  const page = await (await launched).newPage({ ...LAPTOP, ...device });
  const url = pathToFileURL(file).href;
  const problems = [];
  page.on('console', (message) => problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.stack));
  page.on('dialog', (dialog) => problems.push(dialog.message()));
  page.on('request', (request) => request.url() === url || problems.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(problems).toEqual([]);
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

/** No axe-core violation of any weight in either theme, and nothing wider than the screen. */
export async function expectUsable(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    const rules = colorScheme === 'dark' ? { runOnly: ['color-contrast'] } : {};
    const { violations } = await page.evaluate((options) => globalThis.axe.run({ preload: false, ...options }), rules);
    expect(violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme}, ${id}: ${html}`))).toEqual(
      [],
    );
  }
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(page.viewportSize().width);
}
