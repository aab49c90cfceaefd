import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const PACKAGE_ROOT = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;

/** The licence of every package that has a file among `bundledFiles`. */
export function noticesFor(bundledFiles) {
  const roots = new Set([...bundledFiles].flatMap((file) => PACKAGE_ROOT.exec(file) ?? []));
  const notices = [...roots].map((root) => {
    const { name, version, license } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
    const file = readdirSync(root).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} ${version} (${license})\n\n${file ? readFileSync(join(root, file), 'utf8') : ''}`;
  });
  return notices.sort((a, b) => a.localeCompare(b)).join(`\n${'-'.repeat(80)}\n`);
}
