import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join, resolve } from 'node:path';

function read(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

function quotaIn(folder: string): number {
  const v2 = read(join(folder, 'cpu.max')).split(' ');
  const [quota, period] =
    v2.length === 2 ? v2 : ['cpu.cfs_quota_us', 'cpu.cfs_period_us'].map((name) => read(join(folder, name)));
  return Number(quota) > 0 ? Number(quota) / Number(period) : Number.POSITIVE_INFINITY;
}

/** The CPU quota of a Linux container, under cgroup version 1 or 2. Nothing is cached, as a quota can change. */
export class CpuLimit {
  readonly #root: string;

  /** @param root where `proc` and `sys` are */
  constructor(root = '/') {
    this.#root = root;
  }

  get cores(): number {
    return Math.min(availableParallelism(), ...Array.from(this.#folders(), quotaIn));
  }

  /** How many times a quota has run out. A parent's can, though this cgroup's own is tighter: it is shared. */
  throttles(): number {
    let count = 0;
    for (const folder of this.#folders()) {
      count += Number(/^nr_throttled (\d+)/m.exec(read(join(folder, 'cpu.stat')))?.[1] ?? 0);
    }
    return count;
  }

  /** This process's cgroup and those above it. A container sees its own as the root. */
  *#folders(): Generator<string> {
    const lines = read(join(this.#root, 'proc/self/cgroup')).matchAll(/^\d+:([^:]*):(.*)$/gm);
    for (const [, controllers = '', path = ''] of lines) {
      if (controllers !== '' && !controllers.split(',').includes('cpu')) continue;
      const top = join(this.#root, 'sys/fs/cgroup', controllers === '' ? '' : 'cpu');
      for (let folder = resolve(top, `.${path}`); folder.startsWith(top); folder = dirname(folder)) yield folder;
    }
  }
}
