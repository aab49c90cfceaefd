import { accessSync, closeSync, constants, openSync, readFileSync, readSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { LoopscopeError, messageOf } from '../model/errors.ts';

const SIGNATURE = '<meta name="generator" content="loopscope">';

function startsLikeOurPage(file: string): boolean {
  const head = Buffer.alloc(160);
  const descriptor = openSync(file, 'r');
  try {
    readSync(descriptor, head);
  } finally {
    closeSync(descriptor);
  }
  return head.includes(SIGNATURE);
}

const unwritable = (file: string, cause: unknown) =>
  new LoopscopeError(
    'LOOPSCOPE_HTML_UNWRITABLE',
    `Cannot write ${file} (${messageOf(cause)}). Choose another path for the page.`,
    {
      cause,
    },
  );

/** Throws unless a page can be written to `file` with nothing lost. Call it before long work, too. */
export function checkPageTarget(file: string, recordingFile?: string): void {
  try {
    if (file === '') throw new Error('the name is empty');
    if (recordingFile && resolve(recordingFile) === resolve(file)) throw new Error('the recording goes there');
    const existing = statSync(file, { throwIfNoEntry: false });
    if (existing?.isDirectory()) throw new Error('it is a folder');
    // The closing separator makes this fail where the parent is a file.
    accessSync(existing ? file : dirname(resolve(file)) + sep, constants.W_OK);
    if (!existing?.size || startsLikeOurPage(file)) return;
  } catch (error) {
    throw unwritable(file, error);
  }
  throw new LoopscopeError(
    'LOOPSCOPE_HTML_EXISTS',
    `${file} exists and is not a loopscope page, so it was left alone. Choose another path for the page.`,
  );
}

/** Writes the built page with `data` after it. With no `<` left in the data, nothing in it can become markup. */
export function writePage(file: string, page: 'stalls' | 'order', data: unknown): void {
  checkPageTarget(file);
  const template = readFileSync(join(import.meta.dirname, `${page}.html`), 'utf8');
  try {
    const json = JSON.stringify(data).replaceAll('<', '\\u003c');
    writeFileSync(file, `${template}<script id="data" type="application/json">${json}</script>\n`);
  } catch (error) {
    if (error instanceof RangeError) {
      const message = 'The page would be over 500 MB, which no browser opens. Give it less input.';
      throw new LoopscopeError('LOOPSCOPE_HTML_TOO_LARGE', message, { cause: error });
    }
    throw unwritable(file, error);
  }
}
