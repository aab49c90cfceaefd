import { dirname } from 'node:path';
import type { Loop } from '../../loop/loop.ts';
import { timeStamp } from '../clocks.ts';
import type { Effect } from './calls.ts';
import { FIELD, type RawStats, statsOf } from './stats.ts';

/** Virtual times in milliseconds. One that is missing is the real one. */
type Times = { atime?: number; mtime?: number; ctime?: number; birthtime?: number };

const inodeOf = (stats: RawStats) => `${Number(stats[FIELD.device])}:${Number(stats[FIELD.inode])}`;

/** The kernel stamps files with the real time. This remembers the virtual one, for the files that a run changes. */
export class FileTimes {
  readonly #loop: Loop;
  readonly #byInode = new Map<string, Times>();

  constructor(loop: Loop) {
    this.#loop = loop;
  }

  /** `file` is a path or a descriptor. `create` is for a file that did not exist before. */
  record(file: unknown, effect: Effect, staysOnLink?: boolean): void {
    const stats = effect === 'none' || effect === 'remove' ? undefined : statsOf(file, staysOnLink);
    if (!stats) return;
    const now = timeStamp(this.#loop);
    const inode = inodeOf(stats);
    const times: Times = effect === 'create' ? { atime: now, birthtime: now } : (this.#byInode.get(inode) ?? {});
    times.ctime = now;
    if (effect === 'times') times.atime = times.mtime = undefined;
    else if (effect !== 'metadata') times.mtime = now;
    this.#byInode.set(inode, times);
  }

  /** A name has come into a folder or left it. */
  recordFolderOf(path: string): void {
    this.record(dirname(path), 'content');
  }

  apply(stats: RawStats): void {
    const times = this.#byInode.size > 0 ? this.#byInode.get(inodeOf(stats)) : undefined;
    if (!times) return;
    for (const [name, ms] of Object.entries(times)) {
      if (ms === undefined) continue;
      const parts = [Math.floor(ms / 1000), Math.floor((ms % 1000) * 1e6)];
      if (stats instanceof BigInt64Array) stats.set(parts.map(BigInt), FIELD[name as keyof Times]);
      else stats.set(parts, FIELD[name as keyof Times]);
    }
  }
}
