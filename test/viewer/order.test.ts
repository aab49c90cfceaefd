import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loopscope, scratchDir } from '../support.ts';
import {
  BROWSERS,
  button,
  expectUsable,
  HOSTILE,
  isTogetherOnScreen,
  open as openIn,
  PHONE,
  testOnceIn,
  texts,
} from './browser.ts';

const fixture = (name) => readFileSync(join(import.meta.dirname, 'fixtures', name), 'utf8');
const queue = (page, name) => texts(page, `[data-queue="${name}"] .chip`);
const output = (page) => texts(page, '.output code');
const running = (page) => texts(page, '.reason mark');

async function explain(source, args = [], name = 'script.cjs') {
  const cwd = scratchDir();
  writeFileSync(join(cwd, name), source);
  const { stdout } = await loopscope(['explain', '--json', '--html', 'order.html', ...args, name], { cwd });
  return { file: join(cwd, 'order.html'), orders: JSON.parse(stdout).orders };
}

const TWO_ORDERS =
  "setTimeout(() => console.log('timeout'));\nsetImmediate(() => console.log('immediate'));\nconsole.log('main');";

describe.each(BROWSERS)('the Order page in %s', (browser) => {
  const testOnce = testOnceIn(browser);
  const open = (file, options) => openIn(file, { browser, ...options });

  test('shows the source, stack, ring, queues and output of each step', async () => {
    const page = await open((await explain(fixture('race.cjs'))).file);
    await running(page).toEqual(['the script']);
    await queue(page, 'Timers').toEqual(['+ setTimeout 1 ms line 3 at 1 ms']);
    await queue(page, 'Immediates').toEqual(['+ setImmediate line 4']);
    await queue(page, 'Pool threads').toEqual(['+ fs.stat line 6']);
    await output(page).toEqual(['main']);

    await button(page, 'Next step').click();
    await button(page, 'Next step').click();
    await running(page).toEqual(['fs.stat']);
    await texts(page, '.why').toEqual([expect.stringContaining('A pool thread has finished')]);
    await texts(page, '.io-path b').toEqual(['JavaScript', 'Node', 'libuv', 'Pool thread 1', 'Back']);
    await texts(page, '.source .here code').toEqual(["console.log('stat');"]);
    await texts(page, '.call-stack li').toEqual(['onStat line 7', 'Node: fs.stat']);
    expect(await page.locator('.phase-ring path ~ .name').allTextContents()).toHaveLength(6);
    expect(await page.locator('.phase-ring .now .name').textContent()).toBe('poll');
    await queue(page, 'Ticks').toEqual(['+ process.nextTick line 9']);
    await queue(page, 'Microtasks').toEqual(['+ promise.then line 10']);
    await queue(page, 'Pool threads').toEqual([]);
    await output(page).toEqual(['main', 'timeout', 'stat']);
    await expectUsable(page);

    await button(page, 'Previous step').click();
    await output(page).toEqual(['main', 'timeout']);
    await queue(page, 'Ticks').toEqual([]);
  });

  test('steps, plays and scrubs by keyboard and mouse', async () => {
    const page = await open((await explain(TWO_ORDERS)).file);
    const position = () => texts(page, '.position');
    for (const [key, step] of [
      ['ArrowLeft', 1],
      ['ArrowRight', 2],
      ['End', 4],
      ['ArrowRight', 4],
      ['ArrowLeft', 3],
      ['Home', 1],
    ]) {
      await page.keyboard.press(key);
      await position().toEqual([`Step ${step} of 4`]);
    }
    await page.keyboard.press('Space');
    await position().not.toEqual(['Step 1 of 4']);
    await button(page, 'First step').click();
    await texts(page, '.play').toEqual(['Play']);
    const slider = page.getByRole('slider');
    await slider.click({ position: { x: (await slider.boundingBox()).width * 0.65, y: 10 } });
    await position().toEqual(['Step 3 of 4']);
    await page.keyboard.press('ArrowLeft');
    await position().toEqual(['Step 2 of 4']);
  });

  testOnce('ends each order with its own output, and jumps to where two part', async () => {
    const { file, orders } = await explain(fixture('race.cjs'));
    const page = await open(file);
    expect(orders.length).toBeGreaterThan(2);
    for (const [index, { stdout }] of orders.entries()) {
      await button(page, `Order ${index + 1}`).click();
      await page.keyboard.press('End');
      await output(page).toEqual(stdout);
    }
    const statLast = orders.findIndex(({ stdout }) => stdout.slice(0, 3).join() === 'main,timeout,immediate');
    await button(page, 'Order 1').click();
    await page.getByLabel('Other order').selectOption(String(statLast));
    await button(page, /Jump to where/).click();
    await output(page).toEqual(['main', 'timeout', 'stat']);
    await texts(page, '.remark').toEqual([expect.stringContaining('“setImmediate” (line 4), and prints “immediate”')]);
    await button(page, `Order ${statLast + 1}`).click();
    await output(page).toEqual(['main', 'timeout', 'immediate']);
  });

  testOnce('shows the pool with its queue, and I/O that waits in the kernel', async () => {
    const page = await open((await explain(fixture('pool-and-kernel.cjs'), ['--max-schedules', '1'])).file, PHONE);
    await queue(page, 'Pool threads').toHaveLength(4);
    await queue(page, 'Pool queue').toHaveLength(2);
    const kernel = new Set();
    while ((await page.locator('.output code').count()) === 0) {
      for (const text of await page.locator('[data-queue="Kernel"] .chip').allInnerTexts()) kernel.add(text);
      await button(page, 'Next step').click();
    }
    expect(kernel.size).toBeGreaterThan(0);
    await texts(page, '.io-path b').toEqual(['JavaScript', 'Node', 'libuv', 'Kernel', 'Back']);
    await expectUsable(page);
  });

  testOnce('checks a prediction before it shows the answer', async () => {
    const page = await open((await explain(TWO_ORDERS)).file, { hash: '#predict' });
    await texts(page, '.output, .result').toEqual([]);
    await texts(page, 'h1, .facts').toEqual([expect.stringMatching(/^Node [\d.]+$/), 'What does script.cjs print?']);
    for (const line of ['timeout', 'main', 'immediate']) await button(page, line).click();
    await expectUsable(page);
    await page.keyboard.press('Enter');
    await texts(page, '.result').toEqual([
      expect.stringMatching(/^Never.*“timeout”.*“main”.*The rule: The script runs to its end/),
    ]);
    await expectUsable(page);
    await button(page, 'Change my prediction').click();
    await button(page, 'Move line 2 up').click();
    await button(page, 'Check my prediction').click();
    await texts(page, '.result h3').toEqual(['Right, sometimes.']);
    await button(page, /^3 immediate/).click();
    await running(page).toEqual(['setImmediate']);
    await texts(page, '.scrubber:focus-within').toHaveLength(1);
    await page.evaluate(() => history.back());
    await texts(page, '.result h3').toEqual(['Right, sometimes.']);
    await texts(page, '.cards :focus code').toEqual(['immediate']);
  });

  test('follows a step on a phone, opens a long queue, and shows unfinished lines and the line that throws', async () => {
    const source = [
      "process.stdout.write('wait', () => {});",
      'for (let n = 0; n < 7; n++) setImmediate(() => {});',
      'setTimeout(() => {',
      "  process.stdout.write('ing');",
      "  throw new Error('late');",
      '}, 50);',
    ];
    const page = await open((await explain(source.join('\n'))).file, PHONE);
    await output(page).toEqual(['wait']);
    await queue(page, 'Immediates').toHaveLength(4);
    await button(page, 'and 3 more').click();
    await queue(page, 'Immediates').toContain('+ setImmediate line 2, call 7');
    await button(page, 'show fewer').click();
    await button(page, 'Next step').click();
    expect(await isTogetherOnScreen(page, ['.reason mark', '.source .here', '.queues'])).toBe(true);
    await button(page, 'Last step').click();
    await texts(page, '.source .here').toEqual([expect.stringMatching(/^5 throw.*uncaught error/)]);
    await output(page).toContain('waiting');
    await page.getByLabel(/Show Node's own/).check();
    await running(page).toEqual(['setTimeout 50 ms']);
    await button(page, 'First step').click();
    await texts(page, '.position').toEqual([expect.stringMatching(/^Step 1 /)]);
    // Node 22 runs a step of its own before the script.
    if ((await page.locator('.reason mark').innerText()) !== 'the script') await button(page, 'Next step').click();
    await running(page).toEqual(['the script']);
    await queue(page, 'Ticks').toEqual([expect.stringContaining("Node's tick for")]);
  });

  testOnce('shows markup and Hangul in source, output and file names as text', async () => {
    const line = `console.log(${JSON.stringify(`\u001b[31m${HOSTILE}`)}); // </script>`;
    const page = await open((await explain(`\uFEFF${line}\r\n`, [], '순서 & co.cjs')).file);
    await texts(page, 'h1').toEqual(['순서 & co.cjs always prints in one order']);
    await texts(page, '.source code').toEqual([line]);
    await output(page).toEqual([HOSTILE]);
    await button(page, 'Predict first').click();
    await button(page, HOSTILE).click();
    await button(page, 'Check my prediction').click();
    await texts(page, '.result h3').toEqual(['Right, always.']);
    expect(await page.locator('img').count()).toBe(0);
  });

  testOnce('holds only the lines of a long script that it shows', async () => {
    const lines = Array.from({ length: 400 }, (_, index) => `// filler ${index + 1};`);
    const { file } = await explain(lines.with(99, 'setImmediate(() => {});').with(299, "console.log('x');").join('\n'));
    const shown = await (await open(file)).locator('.source code').allInnerTexts();
    expect(shown).toHaveLength(14);
    expect(readFileSync(file, 'utf8').match(/\/\/ filler \d+;/g)).toEqual(
      shown.filter((text) => text.includes('filler')),
    );
  });

  testOnce('says why a script was stopped', async () => {
    const page = await open((await explain('setInterval(() => {}, 5);', ['--max-callbacks', '50'])).file);
    await texts(page, 'h1').toEqual(['script.cjs did not run to its end']);
    await page.keyboard.press('End');
    await texts(page, '.problem').toEqual([expect.stringMatching(/^At line 1: /)]);
    await texts(page, '.source .here .note').toEqual([expect.stringContaining('stopped here')]);
  });

  testOnce('says so when the file was cut off', async () => {
    const { file } = await explain(TWO_ORDERS);
    writeFileSync(file, readFileSync(file).subarray(0, -200));
    await texts(await open(file), 'h1').toEqual(['This report is incomplete.']);
  });
});
