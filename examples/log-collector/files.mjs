import { randomBytes } from 'node:crypto';
import { open, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';

/** The format's version is in the name, so that every line of a file is a record. */
const OWN_FILE = /^logs-v1-.+\.(ndjson|part)$/;
const TAIL_BYTES = 64 * 1024;

export function newPath(dir, extension) {
  const time = new Date().toISOString().replaceAll(/[-:.]/g, '');
  return join(dir, `logs-v1-${time}-${randomBytes(4).toString('hex')}.${extension}`);
}

async function withFile(path, flags, use) {
  const file = await open(path, flags);
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}

/** A new or renamed file outlives a power cut only once its directory is synced too. Windows has no such call. */
export async function syncDirectory(dir) {
  if (process.platform !== 'win32') await withFile(dir, 'r', (directory) => directory.sync());
}

/** Removes what a killed collector left half written. None of it was acknowledged. */
export async function recover(dir) {
  for (const name of await readdir(dir)) {
    const path = join(dir, name);
    const extension = OWN_FILE.exec(name)?.[1];
    if (extension === 'part') await rm(path, { force: true });
    if (extension === 'ndjson' && (await withFile(path, 'r', tornFrom)) !== undefined) await repair(path);
  }
}

async function repair(path) {
  // Its writer may still be alive, as in a rolling restart. It acknowledges nothing more once the name has changed.
  const repaired = path.replace(/\.ndjson$/, '-r.ndjson');
  await rename(path, repaired);
  await withFile(repaired, 'r+', async (file) => {
    for (let end = await tornFrom(file); end !== undefined; end = await tornFrom(file)) await file.truncate(end);
    await file.datasync();
  });
}

/** Where an unfinished last line starts, or undefined if there is none. */
async function tornFrom(file) {
  const { size } = await file.stat();
  const tail = Buffer.alloc(TAIL_BYTES);
  for (let end = size; end > 0; end -= TAIL_BYTES) {
    const start = Math.max(0, end - TAIL_BYTES);
    const { bytesRead } = await file.read(tail, 0, end - start, start);
    const lineEnd = start + tail.subarray(0, bytesRead).lastIndexOf('\n') + 1;
    if (lineEnd === size) return undefined;
    if (lineEnd > start || start === 0) return lineEnd;
  }
  return undefined;
}
