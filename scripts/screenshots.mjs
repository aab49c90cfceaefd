// Makes docs/images/*.png from real runs, after a build. It needs `chromium` on the PATH.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';

const root = resolve(import.meta.dirname, '..');
const folder = mkdtempSync(join(tmpdir(), 'loopscope-'));
const SHOTS = [
  { name: 'stalls', command: 'run', cwd: 'examples/shop', script: 'demo.mjs', colorScheme: 'light', steps: 0 },
  { name: 'order', command: 'explain', cwd: 'test/viewer/fixtures', script: 'race.cjs', colorScheme: 'dark', steps: 2 },
];

const browser = await chromium.launch({
  executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
});
const SCREEN = { viewport: { width: 1280, height: 800 }, deviceScaleFactor: 1.5 };
const learn = spawn(process.execPath, [join(root, 'dist/cli.cjs'), 'learn', '--port', '0']);
try {
  const [address] = /http\S+/.exec((await once(learn.stdout, 'data'))[0]);
  const lesson = await browser.newPage(SCREEN);
  await lesson.goto(`${address}#return-a-promise`);
  for (const name of ['Step through', 'Next step', 'Next step']) await lesson.getByRole('button', { name }).click();
  await lesson.screenshot({ path: join(root, 'docs/images/learn.png'), fullPage: true });
  for (const { name, command, cwd, script, colorScheme, steps } of SHOTS) {
    const html = join(folder, `${name}.html`);
    const args = [join(root, 'dist/cli.cjs'), command, '--html', html, script];
    execFileSync(process.execPath, args, { cwd: join(root, cwd), stdio: 'ignore' });
    const page = await browser.newPage({ ...SCREEN, colorScheme });
    await page.goto(pathToFileURL(html).href);
    for (let step = 0; step < steps; step++) await page.keyboard.press('ArrowRight');
    await page.screenshot({ path: join(root, 'docs/images', `${name}.png`), fullPage: true });
  }
} finally {
  learn.kill();
  await browser.close();
  rmSync(folder, { recursive: true });
}
