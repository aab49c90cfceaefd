// Packs hard links on real Node, without loopscope, and counts the failures.
// Usage: node tar-on-real-node.cjs INSTALL_FOLDER
const fs = require('node:fs');
const { createRequire } = require('node:module');
const { join } = require('node:path');
const scenarios = require('./scenarios.cjs');

const RUNS = 200;
const [folder] = process.argv.slice(2);
const load = createRequire(join(folder, 'package.json'));

const { lstat } = fs;
let delayOf;
fs.lstat = (path, done) =>
  lstat(path, (...results) => (delayOf(path) ? setTimeout(() => done(...results), delayOf(path)) : done(...results)));

async function failures(delays) {
  delayOf = (path) => delays[path.split('/').at(-1)];
  let count = 0;
  for (let run = 0; run < RUNS; run++) {
    await new Promise((resolve) => {
      process.removeAllListeners('uncaughtException').on('uncaughtException', (error) => {
        if (error.message === 'write after end') count++;
        resolve();
      });
      void scenarios.tar(load, fs.mkdtempSync(join(folder, 'run-'))).then(resolve);
    });
  }
  return `${count} of ${RUNS}`;
}

(async () => {
  const rows = [];
  for (const [order, delays] of [
    ['no delays', {}],
    ['the lstat of a ends 10 ms late', { a: 10 }],
    ['the lstat of b ends 10 ms late', { b: 10 }],
  ])
    rows.push({ order, '"write after end"': await failures(delays) });
  console.log(JSON.stringify(rows));
})();
