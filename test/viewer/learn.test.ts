import { once } from 'node:events';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { lessons } from '../../examples/lessons/course.mjs';
import { startLearn } from '../learn/support.ts';
import { scratchDir } from '../support.ts';
import {
  BROWSERS,
  button,
  downloaded,
  expectUsable,
  HOSTILE,
  IS_THOROUGH,
  isTogetherOnScreen,
  open,
  PHONE,
  testOnceIn,
  texts,
} from './browser.ts';

const SAMPLE = ['five-ways', 'return-a-promise', 'blocked-server'];

const title = (page) => texts(page, '.results .title h2');
const output = (page) => texts(page, '.output code');
const press = (page, name) => button(page, name).first().press('Enter');

async function type(page, source) {
  await page.getByRole('textbox', { name: 'Script' }).press('ControlOrMeta+a');
  await page.keyboard.insertText(source);
}

/** Presses Tab until a button with this text has the keyboard, and then Enter. */
async function tabTo(page, text) {
  await button(page, text).waitFor();
  for (let left = 60; (await page.evaluate(() => document.activeElement.textContent.trim())) !== text; left--) {
    expect(left, `Tab never reached “${text}”`).toBeGreaterThan(0);
    await page.keyboard.press('Tab');
  }
  await page.keyboard.press('Enter');
}

function outputsOf({ outputs }) {
  const [major, minor] = process.versions.node.split('.').map(Number);
  const applies = ([from, fromMinor = 0]) => major > from || (major === from && minor >= fromMinor);
  const releases = Object.keys(outputs).filter((release) => applies(release.split('.').map(Number)));
  return outputs[releases.sort((a, b) => a - b).at(-1)].map((order) => order.split(' | '));
}

async function predictOrders(page, lesson, check) {
  const orders = outputsOf(lesson);
  await title(page).toEqual([`What does ${lesson.name} print?`]);
  await texts(page, '.goal, .moral').toEqual([]);
  for (const line of orders[0]) await press(page, line);
  await check();
  await press(page, 'Check my prediction');
  await texts(page, '.result h3').toEqual([expect.stringMatching(/^Right/)]);
  await press(page, 'Step through');
  // A real thread takes real time, so on a loaded machine its message can have more orders than the listed one.
  if (lesson.goal.hasWorker) return;
  await title(page).toEqual([
    `${lesson.name} ${orders.length > 1 ? `can print in ${orders.length} orders` : 'always prints in one order'}`,
  ]);
  for (const [index, order] of orders.entries()) {
    if (index > 0) await press(page, `Order ${index + 1}`);
    await page.keyboard.press('End');
    await texts(page, '.output .scroller > .line code').toEqual(order);
  }
}

async function predictLine(page, lesson, check) {
  await check();
  await press(page, /^9 const/);
  await texts(page, '.findings .result').toContainEqual(
    expect.stringMatching(/^Line 9 blocked the loop.*, during GET .* That is the line that you picked/),
  );
  await texts(page, '.terminal').toEqual([expect.stringContaining(outputsOf(lesson)[0][0])]);
}

async function takeLesson(page, lesson, withAxe) {
  const check = () => withAxe && expectUsable(page);
  await texts(page, 'h1').toEqual([lesson.title]);
  await (lesson.suspects ? predictLine : predictOrders)(page, lesson, check);
  await texts(page, '.standing').toEqual([expect.stringMatching(/^Not yet\. (?!Keep)/)]);
  await page.getByText('Hint', { exact: true }).press('Enter');
  await check();
  await press(page, 'Put a solution in the editor');
  await texts(page, '.standing').toEqual(['Goal met.']);
}

describe.each(BROWSERS)('learn in %s', (browser) => {
  const testOnce = testOnceIn(browser);
  async function openLearn(hash, { args, cwd, ...options } = {}) {
    const learn = await startLearn(args, cwd && { cwd });
    return { learn, page: await open(learn.url, { browser, hash, ...options }) };
  }

  // The whole course in one browser at one size, and a sample in the other at the other.
  const isFirst = browser === BROWSERS[0];
  const sizes = Object.entries({ laptop: {}, phone: PHONE }).filter(
    ([size]) => IS_THOROUGH || (size === 'laptop') === isFirst,
  );
  test.for(sizes)(
    'takes a reader through the course by keyboard, on a %s',
    { timeout: 900_000 },
    async ([, device]) => {
      const taken = lessons.filter(({ id }) => IS_THOROUGH || isFirst || SAMPLE.includes(id));
      const { page } = await openLearn('', device);
      for (const [index, lesson] of taken.entries()) {
        if (index > 0 && taken.length === lessons.length)
          await page.getByRole('link', { name: 'On to the next lesson' }).press('Enter');
        else await page.getByLabel('Lesson', { exact: true }).selectOption(lesson.id);
        await takeLesson(page, lesson, IS_THOROUGH || SAMPLE.includes(lesson.id));
      }
      await page.reload();
      await texts(page, '.progress').toEqual([`${taken.length} of ${lessons.length} done`]);
    },
  );

  test('keeps a prediction and an edit over a reload, with Tab and Enter alone', async () => {
    const { page } = await openLearn('#timeout-or-immediate-in-io');
    await texts(page, '.bank button').toHaveLength(2);
    await tabTo(page, 'timeout');
    await tabTo(page, 'Check my prediction');
    await page.reload();
    await tabTo(page, 'My prediction');
    await texts(page, '.result').toEqual([
      expect.stringMatching(/^Never.*check phase, which runs setImmediate \(line 6\)/),
    ]);
    await page.getByRole('textbox', { name: 'Script' }).press('ControlOrMeta+End');
    await page.keyboard.type("console.log('a b");
    await output(page).toEqual(['a b', 'immediate', 'timeout']);
    await page.reload();
    await output(page).toEqual(['a b', 'immediate', 'timeout']);
    await tabTo(page, 'Reset');
    await output(page).toEqual(['immediate', 'timeout']);
  });

  testOnce('shows errors at their line, and a newer edit ends an endless script', async () => {
    const { page } = await openLearn('#playground');
    const failed = () =>
      expect.poll(
        () =>
          page
            .locator('.cm-line.failed')
            .evaluateAll((lines) => lines.map((each) => [each.textContent, each.dataset.note])),
        { timeout: 20_000 },
      );
    await type(page, `console.log(${JSON.stringify(HOSTILE)});`);
    await output(page).toEqual([HOSTILE]);
    await type(page, 'let a;\nlet = = 1;');
    await failed().toEqual([['let = = 1;', expect.stringContaining('Unexpected token')]]);
    await output(page).toEqual([HOSTILE]);
    await expectUsable(page);
    await type(page, 'setTimeout(() => {\n  null.x;\n}, 5);');
    await failed().toEqual([['  null.x;', expect.stringMatching(/^TypeError/)]]);
    const started = page.waitForResponse(/explain$/);
    await type(page, 'for (;;);');
    await started;
    await page.getByLabel('Kind of script').selectOption('ES module');
    await type(page, 'console.log(await typeof require);');
    await output(page).toEqual(['undefined']);
    await failed().toEqual([]);
  });

  testOnce('checks real Node, saves a page that works alone, and shows a step on one screen of a phone', async () => {
    const { page, learn } = await openLearn('#no-loop', { ...PHONE, expected: /ERR_CONNECTION_REFUSED/ });
    await button(page, 'Step through').click();
    await button(page, 'Next step').click();
    expect(await isTogetherOnScreen(page, ['.reason mark', '.cm-line.here', '.queues', '.output .label'])).toBe(true);
    await button(page, 'Check on real Node').click();
    await texts(page, '.real-runs h3').toEqual(['Real Node agrees, in all 20 runs.']);
    const file = join(scratchDir(), 'saved.html');
    writeFileSync(file, await downloaded(() => button(page, 'Save as a page').click(), '}</script>\n'));
    learn.child.kill();
    await learn.closed;
    await texts(await open(file, { browser }), 'h1').toEqual(['no-loop.cjs always prints in one order']);
    await page.bringToFront();
    await type(page, '1');
    await texts(page, '.troubles').toEqual([expect.stringContaining('The command has stopped')]);
  });

  testOnce('follows a file as it is saved, and never writes it', async () => {
    const cwd = scratchDir();
    const file = join(cwd, 'app.cjs');
    writeFileSync(file, "console.log('one');\r\n");
    const { page } = await openLearn('', { args: ['app.cjs'], cwd });
    await output(page).toEqual(['one']);
    await type(page, "console.log('typed');");
    await output(page).toEqual(['typed']);
    expect(readFileSync(file, 'utf8')).toContain('one');
    writeFileSync(`${file}~`, "console.log('two');");
    renameSync(`${file}~`, file);
    await output(page).toEqual(['two']);
    await page.keyboard.press('ControlOrMeta+z');
    await output(page).toEqual(['typed']);
  });

  test('refuses an address without the secret, and a page of another site that has it', async () => {
    const { url } = await startLearn();
    const bare = await open(`${new URL(url).origin}/`, { browser, expected: /403/ });
    await texts(bare, 'body').toEqual([expect.stringContaining('[LOOPSCOPE_LEARN_REFUSED]')]);
    const form = `<!doctype html><link rel="icon" href="data:,"><form method="post" action="${url}explain"><button>Send</button></form>`;
    const site = createServer((_request, response) => response.setHeader('content-type', 'text/html').end(form));
    await once(site.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => site.close().closeAllConnections());
    const page = await open(`http://127.0.0.1:${site.address().port}/`, { browser, expected: /403|explain$|favicon/ });
    await Promise.all([page.waitForURL(/explain$/), button(page, 'Send').click()]);
    await texts(page, 'body').toEqual([expect.stringContaining("did not come from this server's own page")]);
  });
});
