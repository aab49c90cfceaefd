import { watch } from 'node:fs';
import { basename, dirname } from 'node:path';
import { LoopscopeError } from '../model/errors.ts';
import { readSource } from '../source/text.ts';
import { MAX_SOURCE_LENGTH } from './protocol.ts';

/** An editor may empty a file before it writes it, and one save can raise several events. */
const SETTLE_MS = 20;

/** The file's text, with line ends as the page's editor keeps them. */
export function readFollowed(path: string): string {
  const text = readSource(path);
  if (text === null) throw new LoopscopeError('LOOPSCOPE_NO_SCRIPT', `Cannot read ${path}. Save it there again.`);
  if (text.length > MAX_SOURCE_LENGTH) {
    const message = `${path} has over ${MAX_SOURCE_LENGTH.toLocaleString('en')} characters. Use loopscope explain --html for it.`;
    throw new LoopscopeError('LOOPSCOPE_LEARN_TOO_LARGE', message);
  }
  return text.replace(/\r\n?/g, '\n');
}

/** Calls `onSave` after each save. It watches the folder, as many editors save by renaming a new file over the old. */
export function watchFollowed(path: string, signal: AbortSignal, onSave: () => void): void {
  let timer: NodeJS.Timeout | undefined;
  watch(dirname(path), { signal }, (_event, name) => {
    if (name !== null && name !== basename(path)) return;
    clearTimeout(timer);
    timer = setTimeout(onSave, SETTLE_MS);
  }).on('error', onSave);
}
