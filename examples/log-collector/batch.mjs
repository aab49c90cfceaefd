import { open, rename, rm } from 'node:fs/promises';
import { newPath, syncDirectory } from './files.mjs';

const PIECE_CHARS = 256 * 1024;

/** In valid JSON a line break can only stand between tokens, so no value changes. */
export const onOneLine = (text) => text.replace(/[\r\n][ \t\r\n]*/g, '');

/**
 * The lines of one upload, stored all together or not at all. A few go to the journal. Many go to a file of their own,
 * which gets its `.ndjson` name only when it is whole.
 */
export class Batch {
  #dir;
  #journal;
  #lines = '';
  #file;
  #path;

  constructor(dir, journal) {
    this.#dir = dir;
    this.#journal = journal;
  }

  /** Adds a record if there is room in memory. If not, pass it to `spill`. */
  tryAdd(text) {
    const fits = this.#lines.length + text.length <= PIECE_CHARS;
    if (fits) this.#lines += `${onOneLine(text)}\n`;
    return fits;
  }

  /** Writes out what is in memory, and then the record that is made of these parts. */
  async spill(parts) {
    this.#path ??= newPath(this.#dir, 'part');
    this.#file ??= await open(this.#path, 'ax', 0o640);
    for (const part of parts) {
      this.#lines += onOneLine(part);
      if (this.#lines.length < PIECE_CHARS) continue;
      await this.#file.appendFile(this.#lines);
      this.#lines = '';
    }
    this.#lines += '\n';
  }

  async commit() {
    if (!this.#file) return this.#lines === '' ? undefined : this.#journal.append(this.#lines);
    await this.#file.appendFile(this.#lines);
    await this.#file.datasync();
    const finalPath = newPath(this.#dir, 'ndjson');
    await rename(this.#path, finalPath);
    this.#path = finalPath;
    await syncDirectory(this.#dir);
    this.#path = undefined;
  }

  /** Call in any case. It removes whatever was not committed. */
  async close() {
    if (this.#path) await rm(this.#path, { force: true });
    await this.#file?.close();
  }
}
