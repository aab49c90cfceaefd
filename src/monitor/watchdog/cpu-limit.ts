import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';

const CGROUPS = '/sys/fs/cgroup';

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

/** This process's cgroup and those above it. A container sees its own as the root. */
function* cgroupFolders(): Generator<string> {
  for (const [, controllers = '', path = ''] of read('/proc/self/cgroup').matchAll(/^\d+:([^:]*):(.*)$/gm)) {
    if (controllers !== '' && !controllers.split(',').includes('cpu')) continue;
    const root = controllers === '' ? CGROUPS : join(CGROUPS, 'cpu');
    for (let folder = join(root, path); folder.startsWith(root); folder = dirname(folder)) yield folder;
  }
}

/** The CPU quota of a Linux container, under cgroup version 1 or 2. */
export class CpuLimit {
  readonly cores: number;
  readonly #statFile: string | undefined;

  constructor() {
    const limits = [...cgroupFolders()].map((folder) => ({ folder, quota: quotaIn(folder) }));
    const [tightest] = limits.filter(({ quota }) => Number.isFinite(quota)).sort((a, b) => a.quota - b.quota);
    this.cores = Math.min(availableParallelism(), tightest?.quota ?? Number.POSITIVE_INFINITY);
    this.#statFile = tightest && join(tightest.folder, 'cpu.stat');
  }

  /** How many times the quota has run out. */
  throttles(): number {
    return this.#statFile ? Number(/^nr_throttled (\d+)/m.exec(read(this.#statFile))?.[1] ?? 0) : 0;
  }
}
