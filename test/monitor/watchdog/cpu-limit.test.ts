import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { CpuLimit } from '../../../src/monitor/watchdog/cpu-limit.ts';
import { scratchDir } from '../../support.ts';

const v2 = (quota) => ({ 'cpu.max': `${quota} 100000\n` });
const v1 = (quota) => ({ 'cpu.cfs_quota_us': `${quota}\n`, 'cpu.cfs_period_us': '100000\n' });

test.each([
  ['2', '0::/pod/app\n', 'sys/fs/cgroup', v2],
  ['1', '3:cpu,cpuacct:/pod/app\n2:memory:/other\n', 'sys/fs/cgroup/cpu', v1],
])('under cgroup version %s, a limit is seen when set later, and on a parent', (_, cgroups, top, quotaFiles) => {
  const root = scratchDir();
  function write(folder, files) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, folder, name)), { recursive: true });
      writeFileSync(join(root, folder, name), text);
    }
  }
  write('proc/self', { cgroup: cgroups });
  const limit = new CpuLimit(root);
  expect([limit.cores, limit.throttles()]).toEqual([availableParallelism(), 0]);

  write(`${top}/pod/app`, { ...quotaFiles(50_000), 'cpu.stat': 'nr_periods 9\nnr_throttled 2\n' });
  expect([limit.cores, limit.throttles()]).toEqual([0.5, 2]);
  write(`${top}/pod`, { ...quotaFiles(80_000), 'cpu.stat': 'nr_periods 9\nnr_throttled 5\n' });
  expect([limit.cores, limit.throttles()]).toEqual([0.5, 7]);
});
