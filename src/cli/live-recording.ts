import {
  closeSync,
  mkdtempSync,
  openSync,
  readFileSync,
  readSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { LoopscopeError } from '../model/errors.ts';
import type { Recording, RecordingRecord } from '../model/recording.ts';
import { notARecording, RecordingFile } from '../model/recording-file.ts';
import { RecordingReader } from '../model/recording-reader.ts';

const TAIL_MS = 100;

type OnRecord = (record: RecordingRecord) => void;

/** Gives `work` an empty recording, in the wanted file or a temporary one, and follows it as it grows. */
export async function whileRecording<T>(
  wanted: string | undefined,
  onRecord: OnRecord,
  work: (file: string) => Promise<T>,
): Promise<[T, Recording]> {
  if (wanted !== undefined) return replacing(resolve(wanted), (file) => tailing(file, onRecord, work));
  const folder = mkdtempSync(join(tmpdir(), 'loopscope-'));
  try {
    return await whileRecording(join(folder, 'recording.ndjson'), onRecord, work);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** An earlier recording is put back if nothing takes its place, as after a mistyped command. */
async function replacing<T>(file: string, work: (file: string) => Promise<T>): Promise<T> {
  new RecordingFile(file).close();
  if (!statSync(file).isFile()) {
    throw new LoopscopeError(
      'LOOPSCOPE_UNWRITABLE',
      `${file} is not a regular file, so it cannot be read back. Choose a file.`,
    );
  }
  const earlier = readFileSync(file);
  // A service's log can open with a finding, and go on with the service's own lines.
  if (/\n(?!\{"type":|\s|.{0,8}$)/.test(earlier.toString('latin1'))) throw notARecording(file);
  truncateSync(file);
  try {
    return await work(file);
  } finally {
    if (statSync(file, { throwIfNoEntry: false })?.size === 0) writeFileSync(file, earlier);
  }
}

async function tailing<T>(
  file: string,
  onRecord: OnRecord,
  work: (file: string) => Promise<T>,
): Promise<[T, Recording]> {
  const descriptor = openSync(file, 'r');
  const buffer = Buffer.allocUnsafe(1 << 16);
  const decoder = new StringDecoder();
  const reader = new RecordingReader();
  const readNew = () => {
    for (let size = readSync(descriptor, buffer); size > 0; size = readSync(descriptor, buffer)) {
      reader.write(decoder.write(buffer.subarray(0, size))).forEach(onRecord);
    }
  };
  const timer = setInterval(readNew, TAIL_MS);
  try {
    const result = await work(file);
    readNew();
    return [result, reader.read()];
  } finally {
    clearInterval(timer);
    closeSync(descriptor);
  }
}
