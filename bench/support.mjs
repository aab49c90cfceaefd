import { availableParallelism, cpus } from 'node:os';
import { resolve } from 'node:path';

export const root = resolve(import.meta.dirname, '..');
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Prints rows of equal shape as a Markdown table, under a title that says where they were measured. */
export function printTable(title, rows) {
  const columns = Object.keys(rows[0]);
  const cell = (value) => (typeof value === 'number' ? String(Number(value.toPrecision(3))) : String(value ?? ''));
  const lines = [columns, columns.map(() => '---'), ...rows.map((row) => columns.map((name) => cell(row[name])))];
  console.log(`\n${title} (Node ${process.versions.node}, ${availableParallelism()} cores, ${cpus()[0].model})\n`);
  for (const line of lines) console.log(`| ${line.join(' | ')} |`);
}
