// node bench/json.bench.mjs [--operation parse,stringify] [--shape array,tree] [--mb 30] [--rounds 3] [--no-peers]
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { shapes } from '../test/work/json-shapes.mjs';
import { printTable } from './support.mjs';

const { values: options } = parseArgs({
  allowNegative: true,
  options: {
    operation: { type: 'string', default: 'parse,stringify' },
    shape: { type: 'string', default: Object.keys(shapes).join() },
    mb: { type: 'string', default: '30' },
    rounds: { type: 'string', default: '3' },
    peers: { type: 'boolean', default: true },
  },
});

for (const operation of options.operation.split(',')) {
  const rows = options.shape.split(',').map((shape) => {
    const job = { operation, shape, mb: Number(options.mb), rounds: Number(options.rounds), withPeers: options.peers };
    const args = ['--expose-gc', join(import.meta.dirname, 'json/measure.mjs'), JSON.stringify(job)];
    return JSON.parse(execFileSync(process.execPath, args));
  });
  printTable(`${operation}, ${options.mb} MB`, rows);
}
