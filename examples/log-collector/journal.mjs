import { access, open, rm } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import { newPath, syncDirectory } from './files.mjs';

/** So that joining and encoding a group is no stall of its own. */
const MAX_GROUP_CHARS = 2 * 1024 * 1024;

/** Appends lines durably. Whatever arrives during one sync shares the next, so the disk's latency is no limit on rate. */
export class Journal {
  #dir;
  #segmentBytes;
  #segment;
  #filling;
  #idle = Promise.resolve();

  constructor(dir, segmentBytes) {
    this.#dir = dir;
    this.#segmentBytes = segmentBytes;
  }

  /** Resolves once `lines` are on disk. If it rejects, none of them is stored. */
  append(lines) {
    if (!this.#filling || this.#filling.text.length > MAX_GROUP_CHARS) this.#startGroup();
    this.#filling.text += lines;
    return this.#filling.committed;
  }

  async close() {
    await this.#idle;
    await this.#closeSegment();
  }

  #startGroup() {
    const group = { text: '' };
    group.committed = this.#idle.then(async () => {
      // Let the other requests of this turn join.
      await setImmediate();
      if (this.#filling === group) this.#filling = undefined;
      await this.#commit(Buffer.from(group.text));
    });
    this.#filling = group;
    this.#idle = group.committed.catch(() => {});
  }

  async #commit(bytes) {
    if (this.#segment?.size >= this.#segmentBytes) await this.#closeSegment();
    try {
      await this.#write(bytes);
    } catch (error) {
      // The segment was moved or deleted, so the group goes into a new one.
      if (error.code !== 'ENOENT') throw error;
      await this.#write(bytes);
    }
  }

  async #write(bytes) {
    const isNew = !this.#segment;
    const segment = (this.#segment ??= await this.#openSegment());
    try {
      await segment.file.appendFile(bytes);
      await segment.file.datasync();
      if (isNew) await syncDirectory(this.#dir);
      await access(segment.path);
      segment.size += bytes.length;
    } catch (error) {
      await this.#abandonSegment();
      throw error;
    }
  }

  async #openSegment() {
    const path = newPath(this.#dir, 'ndjson');
    return { path, file: await open(path, 'ax', 0o640), size: 0 };
  }

  /** Takes the failed group back. After a failed sync, a later one on the same file would prove nothing. */
  async #abandonSegment() {
    const { path, file, size } = this.#segment;
    try {
      await file.truncate(size);
      await file.datasync();
      if (size === 0) await rm(path, { force: true });
    } finally {
      await this.#closeSegment();
    }
  }

  async #closeSegment() {
    const file = this.#segment?.file;
    this.#segment = undefined;
    await file?.close();
  }
}
