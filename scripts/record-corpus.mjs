// Records what the Node that runs this script prints for each program of the ordering corpus.
// Usage: node scripts/record-corpus.mjs [RUNS]
import { writeFileSync } from 'node:fs';
import { cases, observe, recordingFile, recordings } from '../test/explain/corpus.mjs';

const runs = Number(process.argv[2] ?? 40);
const major = process.versions.node.split('.')[0];
const outputs = {};
for (const { file } of cases) outputs[file] = await observe(file, runs);

// A rare order is worth keeping. It is dropped once the program gives none of its earlier outputs, as its rule has changed.
for (const [file, earlier] of Object.entries(recordings[major]?.outputs ?? {}))
  if (outputs[file]?.some((output) => earlier.includes(output)))
    outputs[file] = [...new Set([...earlier, ...outputs[file]])];

const recorded = { ...recordings, [major]: { version: process.versions.node, outputs } };
writeFileSync(recordingFile, `${JSON.stringify(recorded, null, 2)}\n`);
console.log(
  `Recorded ${Object.values(outputs).flat().length} outputs of ${cases.length} programs on Node ${process.versions.node}.`,
);
