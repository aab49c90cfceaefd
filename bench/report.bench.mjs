// The memory and time that `report` takes on large logs: node bench/report.bench.mjs [MEGABYTES…]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { printTable, root } from './support.mjs';

const sizes = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [100, 1000];
const PRINT_USAGE =
  'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';
const place = (line) => ({ file: `/srv/app/src/module-${line % 40}.js`, line, function: `handler${line}` });
const delay = {
  count: 99,
  minMs: 0,
  meanMs: 1,
  maxMs: 9,
  stddevMs: 1,
  p50Ms: 1,
  p90Ms: 2,
  p99Ms: 9,
  buckets: [
    [1, 90],
    [10, 9],
  ],
};

/** Findings from 200 lines on 50 hosts, with a window after each. */
function* logOf(bytes, written) {
  for (let left = bytes; left > 0; ) {
    let chunk = '';
    while (chunk.length < 1 << 16) {
      const index = written.stalls++;
      const origin = { time: new Date(index * 200).toISOString(), hostname: `web-${index % 50}`, pid: 1, threadId: 0 };
      const stack = Array.from({ length: 8 }, (_, depth) => place((index % 200) + depth));
      const stall = {
        kind: 'block',
        durationMs: 50 + ((index * 7919) % 400),
        culprit: stack[0],
        route: `GET /${index % 20}`,
        stack,
      };
      chunk += `${JSON.stringify({ type: 'finding', id: `id-${index}`, ...origin, ...stall })}\n`;
      chunk += `${JSON.stringify({ type: 'window', ...origin, durationMs: 10_000, delay, utilization: 0.3, poolWaitMs: 0 })}\n`;
    }
    left -= chunk.length;
    yield chunk;
  }
}

const rows = [];
for (const megabytes of sizes) {
  const written = { stalls: 0 };
  const child = spawn(process.execPath, ['--import', PRINT_USAGE, join(root, 'dist/cli.cjs'), 'report', '--json', '-']);
  Readable.from(logOf(megabytes * 1e6, written)).pipe(child.stdin);
  const [summary, usage] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(usage);
  const counted = JSON.parse(summary).causes.reduce((total, { count }) => total + count, 0);
  rows.push({
    'Input (MB)': megabytes,
    'Stalls counted': `${counted} of ${written.stalls}`,
    'Peak memory (MB)': maxRSS / 1024,
    'CPU time (s)': (userCPUTime + systemCPUTime) / 1e6,
  });
}
printTable('report on a large log', rows);
