// Times `loopscope learn` in a browser, from a key press in each lesson to the frame that shows the first order.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { lessons } from '../examples/lessons/course.mjs';
import { median, printTable, root } from './support.mjs';

const EDITS = Number(process.argv[2] ?? 3);

/** In the page: resolves once the output holds `text` and has been painted, with the time since the last key. */
function timeUntilShown(text) {
  let pressedAt;
  addEventListener('keydown', (event) => (pressedAt = event.timeStamp), true);
  globalThis.shown = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (![...document.querySelectorAll('.output code')].some((line) => line.textContent === text)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - pressedAt)));
    });
    observer.observe(document.body, { subtree: true, childList: true, characterData: true });
  });
}

const server = spawn(process.execPath, [join(root, 'dist/cli.cjs'), 'learn', '--port', '0']);
const browser = await chromium.launch({
  executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
});
try {
  const [address] = /http\S+/.exec((await once(server.stdout, 'data'))[0]);
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const times = new Map();
  for (const { id, source } of lessons.filter(({ suspects }) => !suspects)) {
    await page.goto(`${address}#${id}`);
    await page.getByRole('heading', { name: id }).first().waitFor();
    await page.getByRole('textbox').press('ControlOrMeta+a');
    await page.keyboard.insertText(`console.log('edit');${source}`);
    await page.locator('.output code', { hasText: /^edit$/ }).waitFor();
    await page.keyboard.press('ControlOrMeta+Home');
    for (let column = 0; column < "console.log('edit".length; column++) await page.keyboard.press('ArrowRight');
    times.set(id, []);
    for (let edit = 1; edit <= EDITS; edit++) {
      await page.evaluate(timeUntilShown, `edit${'x'.repeat(edit)}`);
      await page.keyboard.press('x');
      times.get(id).push(await page.evaluate(() => globalThis.shown));
    }
  }
  const all = [...times.values()].flat().sort((a, b) => a - b);
  const [slowest] = [...times].sort(([, a], [, b]) => median(b) - median(a));
  printTable('From a key press to the first order', [
    {
      Lessons: times.size,
      Edits: all.length,
      'Median, ms': median(all),
      '90th percentile, ms': all[Math.floor(all.length * 0.9)],
      'Slowest lesson': slowest[0],
      'Its median, ms': median(slowest[1]),
    },
  ]);
} finally {
  server.kill();
  await browser.close();
}
