// Code from the page runs as a file in a temporary folder. The user's own file is never written.
import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';

function ancestorsOf(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [parent, ...ancestorsOf(parent)];
}

export function writeScript(folder: string, name: string, source: string): string {
  const file = join(folder, name);
  writeFileSync(file, source, { flag: 'wx' });
  return file;
}

/**
 * Writes an edit of `original` under `folder`, among links to all that lies around the original in its package, and to
 * each `node_modules` above that. So the copy imports and reads what the original does.
 */
export function writeCopyOf(original: string, folder: string, source: string): string {
  const ancestors = ancestorsOf(original);
  const packageAt = Math.max(
    0,
    ancestors.findIndex((each) => existsSync(join(each, 'package.json'))),
  );
  const mirrorOf = (path: string) => join(folder, relative(ancestors.at(-1)!, path));
  mkdirSync(mirrorOf(ancestors[0]!), { recursive: true });
  const copy = writeScript(mirrorOf(ancestors[0]!), basename(original), source);
  for (const [depth, ancestor] of ancestors.entries()) {
    for (const name of depth <= packageAt ? readdirSync(ancestor) : ['node_modules']) {
      const path = join(ancestor, name);
      if (existsSync(path) && !existsSync(mirrorOf(path))) symlinkSync(path, mirrorOf(path));
    }
  }
  return copy;
}
