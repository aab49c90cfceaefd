import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { readFile, rename, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { dist, scratchDir } from '../support.ts';
import { button, executablePath, expectUsable, open, texts } from './browser.ts';

const { explore, simulate } = createRequire(import.meta.url)(dist('sim'));

function lostUpdate(file) {
  async function increment() {
    const count = Number(await readFile(file, 'utf8'));
    await writeFile(file, String(count + 1));
  }
  return async () => {
    writeFileSync(file, '0');
    await Promise.all([increment(), sleep(20).then(increment)]);
    assert.equal(readFileSync(file, 'utf8'), '2', 'an update was lost');
  };
}

describe("explore's html option", () => {
  test('writes nothing when no race is found, and refuses a file that is not a page', async () => {
    const html = join(scratchDir(), 'race.html');
    await explore(() => {}, { html });
    expect(existsSync(html)).toBe(false);
    writeFileSync(html, 'mine');
    await expect(explore(() => {}, { html })).rejects.toMatchObject({ code: 'LOOPSCOPE_HTML_EXISTS' });
  });

  test.skipIf(!executablePath)('steps through the failing run beside a passing one', async () => {
    const folder = scratchDir();
    const [body, html] = [lostUpdate(join(folder, 'count')), join(folder, 'race.html')];
    const error = await explore(body, { html }).catch((caught) => caught);
    expect(error.code).toBe('LOOPSCOPE_RACE');
    const replayed = join(folder, 'replayed.html');
    await expect(simulate(body, { replay: error.replay, html: replayed })).rejects.toMatchObject({ code: error.code });
    expect(readFileSync(replayed, 'utf8')).toContain('an update was lost');
    expect(readFileSync(html, 'utf8')).not.toContain('a line that never runs in the race');

    const page = await open(html);
    await texts(page, '.story code').toEqual([`LOOPSCOPE_REPLAY=${error.replay}`]);
    await texts(page, '.source .here code').toEqual([expect.stringContaining('await readFile(')]);
    await button(page, /Jump to where it parts from the passing run/).click();
    await texts(page, '.remark').toContainEqual(expect.stringMatching(/^Parts here The passing run goes on with/));
    await expectUsable(page);
    await page.keyboard.press('End');
    await texts(page, '.output code').toContain('Failed: an update was lost');
    await button(page, 'The passing run').click();
    await page.keyboard.press('End');
    await texts(page, '.output code').toEqual(['Passed.']);
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    await button(page, 'Copy').click();
    await button(page, 'Copied').waitFor();
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(`LOOPSCOPE_REPLAY=${error.replay}`);
  });

  test.skipIf(!executablePath)('jumps to the two calls that swapped, and tells them apart', async () => {
    const folder = scratchDir();
    const [file, html] = [join(folder, 'settings'), join(folder, 'race.html')];
    async function save(text) {
      await writeFile(`${file}.${text}`, text);
      await rename(`${file}.${text}`, file);
    }
    const body = async () => {
      await Promise.all([save('old'), save('new')]);
      assert.equal(await readFile(file, 'utf8'), 'new');
    };
    await expect(explore(body, { html })).rejects.toMatchObject({ code: 'LOOPSCOPE_RACE' });
    const page = await open(html);
    await button(page, /Jump to where/).click();
    await texts(page, '.source .here code').toEqual([expect.stringMatching(/await (writeFile|rename)/)]);
    await texts(page, '.choice').toEqual([expect.stringMatching(/^Decided by: .*call 2/)]);
  });
});
