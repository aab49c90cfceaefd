import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

/** So that joining and copying a group is no stall of its own. */
const MAX_GROUP_CHARS = 1024 * 1024;

/**
 * Appends lines durably, in groups that share one sync. A thread of its own writes them: from this one, each step of a
 * commit would wait for a turn of a busy loop.
 */
export class Journal {
  #writer;
  #filling;
  #sent = [];

  constructor(dir, segmentBytes) {
    this.#writer = new Worker(new URL('journal-writer.mjs', import.meta.url), { workerData: { dir, segmentBytes } });
    this.#writer.on('message', ({ groups, failure }) => {
      const error = failure && Object.assign(new Error(), failure);
      for (const { resolve, reject } of this.#sent.splice(0, groups)) {
        if (error) reject(error);
        else resolve();
      }
    });
  }

  /** Resolves once `lines` are on disk. If it rejects, none of them is stored. */
  append(lines) {
    const group = (this.#filling ??= this.#startGroup());
    group.text += lines;
    if (group.text.length > MAX_GROUP_CHARS) this.#send();
    return group.committed;
  }

  async close() {
    this.#send();
    this.#writer.postMessage(null);
    await once(this.#writer, 'exit');
  }

  #startGroup() {
    const group = { text: '', endOfTurn: setImmediate(() => this.#send()) };
    group.committed = new Promise((resolve, reject) => Object.assign(group, { resolve, reject }));
    return group;
  }

  #send() {
    const group = this.#filling;
    if (!group) return;
    this.#filling = undefined;
    clearImmediate(group.endOfTurn);
    this.#sent.push(group);
    this.#writer.postMessage(group.text);
  }
}
