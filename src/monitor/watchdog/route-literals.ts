import { readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';

const MAX_FILES = 5000;
const MAX_FILE_BYTES = 8 * 1024 * 1024;
const MAX_TOTAL_BYTES = 64 * 1024 * 1024;
const MAX_WORD_LENGTH = 32;

/** A string that starts as a path does, perhaps after a method or a prefix: `'/a/b'`, `'GET /a'`, `` `${base}/a` ``. */
const PATH_STRING = /['"`](?:[A-Z]{3,7} |\$\{[^}\n]{1,80}\})?\^?(\/[^'"`\s]{1,200})/g;
/** A regular expression that starts with a slash. */
const PATH_PATTERN = /\/\^?(\\\/[^\n ]{1,200})/g;
/** One segment of a path that has been split: `parts[1] === 'users'`, or `case 'users':`. */
const COMPARED_WORD = /(?:(?:\]|path\w*|segment\w*|resource|action|route\w*) ===? |\bcase )['"]([\w.-]{1,32})['"]/gi;
const RELATIVE_IMPORT = /\b(?:from|import|require)\s*\(?\s*['"](\.\.?\/[^'"\n]{1,200})['"]/g;
const SUFFIXES = ['', '.js', '.ts', '.cjs', '.mjs', '/index.js', '/index.ts'];

const VERSION = /^v\d{1,2}(?:\.\d)?$/;
const WORDS = /^[$_.]{0,2}[A-Za-z]+\d{0,2}(?:[-_.][A-Za-z]+\d{0,2}){0,4}$/;
const RANDOM_CASE = /[A-Z]{2}.*[a-z].*[A-Z]{2}|(?:[A-Z][a-z]?){4}/;

/** Source can spell out a secret too, such as a webhook's token, so a segment also has to read as words. */
const readsAsWords = (segment: string) =>
  VERSION.test(segment) || (segment.length <= MAX_WORD_LENGTH && WORDS.test(segment) && !RANDOM_CASE.test(segment));

const captures = (source: string, pattern: RegExp) =>
  Array.from(source.matchAll(pattern), ([, text]) => text as string);

/** The path segments that a piece of source spells out. */
export function segmentsIn(source: string): string[] {
  const paths = [...captures(source, PATH_STRING), ...captures(source, PATH_PATTERN)];
  const segments = paths.flatMap((path) => path.replace(/\\(?=[/.-])/g, '').split(/[/?#$(|)]/));
  return [...segments, ...captures(source, COMPARED_WORD)].filter(readsAsWords);
}

function sizeOf(file: string): number {
  try {
    const stats = statSync(file);
    return stats.isFile() ? stats.size : 0;
  } catch {
    return 0;
  }
}

/** TypeScript imports its own files by their compiled names. */
const fileFor = (path: string) =>
  [...SUFFIXES.map((suffix) => path + suffix), path.replace(/js$/, 'ts')].find((file) => sizeOf(file) > 0);

/** Reads these files and all that they import by a relative path, as Node has no list of its ES modules. */
export async function readRouteLiterals(paths: readonly string[], add: (segment: string) => void): Promise<void> {
  const files = new Set(paths.flatMap((path) => fileFor(path) ?? []));
  let bytesLeft = MAX_TOTAL_BYTES;
  let filesRead = 0;
  for (const file of files) {
    const size = sizeOf(file);
    if (size > Math.min(MAX_FILE_BYTES, bytesLeft) || !/\.[cm]?[jt]sx?$|\/[^./]+$/.test(file)) continue;
    bytesLeft -= size;
    const source = readFileSync(file, 'latin1');
    for (const segment of segmentsIn(source)) add(segment);
    for (const specifier of captures(source, RELATIVE_IMPORT)) {
      const imported = files.size < MAX_FILES && fileFor(resolve(dirname(file), specifier));
      if (imported) files.add(imported);
    }
    if (++filesRead % 20 === 0) await nextTurn();
  }
}
