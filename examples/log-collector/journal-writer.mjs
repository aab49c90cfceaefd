// The journal's thread. Whatever arrives during one sync shares the next, so the disk's latency does not limit the rate.
import fs from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { expectStall } from 'loopscope';
import { newPath, syncDirectory } from './files.mjs';

const { dir, segmentBytes } = workerData;
/** The file that is being appended to. `size` is what has been committed. */
let segment;

async function openSegment() {
  const path = newPath(dir, 'ndjson');
  segment = { path, fd: fs.openSync(path, 'ax', 0o640), size: 0 };
  await syncDirectory(dir);
}

function closeSegment() {
  const { fd } = segment;
  segment = undefined;
  fs.closeSync(fd);
}

function appendDurably(bytes) {
  fs.appendFileSync(segment.fd, bytes);
  fs.fdatasyncSync(segment.fd);
  fs.accessSync(segment.path);
  segment.size += bytes.length;
}

/** Takes a failed group back. After a failed sync, a later one on the same file would prove nothing. */
function abandonSegment() {
  try {
    fs.ftruncateSync(segment.fd, segment.size);
    fs.fdatasyncSync(segment.fd);
    if (segment.size === 0) fs.rmSync(segment.path, { force: true });
  } finally {
    closeSegment();
  }
}

async function commit(bytes, mayRetry = true) {
  if (segment?.size >= segmentBytes) closeSegment();
  try {
    if (!segment) await openSegment();
    expectStall(() => appendDurably(bytes));
  } catch (error) {
    if (segment) abandonSegment();
    if (error.code !== 'ENOENT' || !mayRetry) throw error;
    // The segment was moved or deleted, so the group goes into a new one.
    await commit(bytes, false);
  }
}

let waiting = [];
let idle = Promise.resolve();

async function commitWaiting() {
  const texts = waiting;
  waiting = [];
  const failure = await commit(Buffer.concat(texts.map((text) => Buffer.from(text)))).catch(
    ({ message, code, syscall }) => ({ message, code, syscall }),
  );
  parentPort.postMessage({ groups: texts.length, failure });
}

parentPort.on('message', (text) => {
  if (text === null) idle = idle.then(() => parentPort.close());
  // Node delivers every queued message before an immediate runs.
  else if (waiting.push(text) === 1) idle = idle.then(() => setImmediate()).then(commitWaiting);
});
