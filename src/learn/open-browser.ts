import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const OPENERS: Partial<Record<NodeJS.Platform, string>> = { darwin: 'open', win32: 'explorer' };

/**
 * Opens `address` in the default browser, if there is one. Any user can read a command's arguments, and the address
 * holds the secret, so the browser is given a private file that leads there. Returns how to remove that file.
 */
export function openBrowser(address: string): () => void {
  const folder = mkdtempSync(join(tmpdir(), 'loopscope-'));
  const file = join(folder, 'learn.html');
  writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0; url=${address}">`, { mode: 0o600 });
  spawn(OPENERS[process.platform] ?? 'xdg-open', [file], { stdio: 'ignore', detached: true })
    // The address has been printed.
    .on('error', () => {})
    .unref();
  return () => rmSync(folder, { recursive: true, force: true });
}
