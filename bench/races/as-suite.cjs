// The corpus of races as an ordinary suite, with the version of each package that has the race.
const { mkdtempSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { test } = require('node:test');

for (const { file, buggy } of require('./cases.json')) {
  const [library, { scenario }] = [require(buggy), require(`./${file}`)];
  test(file, { timeout: 3000 }, () => scenario(library, mkdtempSync(join(tmpdir(), 'race-'))));
}
