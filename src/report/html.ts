import {
  accessSync,
  chmodSync,
  closeSync,
  constants,
  openSync,
  readFileSync,
  readSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import { dataScript } from '../viewer/shared/page-data.ts';

const SIGNATURE = '<meta name="generator" content="loopscope">';
const OWNER_ONLY = 0o600;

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

/** A built page, complete but for its data. */
export const readTemplate = (page: 'stalls' | 'order' | 'learn'): string =>
  readFileSync(join(import.meta.dirname, `${page}.html`), 'utf8');

/** Writes the built page with `data` after it. It holds source code, so only its owner may read it. */
export function writePage(file: string, page: 'stalls' | 'order', data: unknown): void {
  checkPageTarget(file);
  try {
    const script = dataScript(data);
    const text = readTemplate(page) + script;
    // The mode given to a write counts only for a new file.
    if (statSync(file, { throwIfNoEntry: false })?.isFile()) chmodSync(file, OWNER_ONLY);
    writeFileSync(file, text, { mode: OWNER_ONLY });
  } catch (error) {
    if (error instanceof RangeError) {
      const message = 'The page would be over 500 MB, which no browser opens. Give it less input.';
      throw new LoopscopeError('LOOPSCOPE_HTML_TOO_LARGE', message, { cause: error });
    }
    throw unwritable(file, error);
  }
}
