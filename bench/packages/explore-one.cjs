// Explores one scenario and prints a row. Usage: node --expose-gc explore-one.cjs INSTALL_FOLDER NAME RUNS
const fs = require('node:fs');
const { createRequire } = require('node:module');
const { join } = require('node:path');
const { explore } = require('loopscope/sim');
const scenarios = require('./scenarios.cjs');

const [folder, name, runs] = process.argv.slice(2);
const load = createRequire(join(folder, 'package.json'));
load(name);

const heapMb = [];
let run = 0;

function beforeEach() {
  if (++run % (runs / 4) === 0) {
    globalThis.gc();
    heapMb.push((process.memoryUsage().heapUsed / 2 ** 20).toFixed(1));
  }
  return fs.mkdtempSync(join(folder, 'run-'));
}

const afterEach = (dir) => fs.rmSync(dir, { recursive: true });
const print = (result) =>
  console.log(
    JSON.stringify({
      result,
      'heap after each quarter, MB': heapMb.join(', '),
    }),
  );

explore((dir) => scenarios[name](load, dir), { runs: Number(runs), seed: 1, beforeEach, afterEach }).then(
  (found) => print(`${found.runs} runs clean, ${found.schedules} schedules`),
  (error) => {
    console.error(error.message);
    print(`${error.code ?? 'failed'} in run ${error.runs ?? 1}`);
  },
);
