import { closeSync, existsSync, mkdtempSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import type { Finding } from '../model/finding.ts';
import type { Recording, RecordingRecord } from '../model/recording.ts';
import { RecordingReader } from '../model/recording-reader.ts';
import { now } from '../monitor/clock.ts';
import { lostRecord } from '../monitor/output/records.ts';
import { isAlive, replacingRecording } from './replaced-recording.ts';

const TAIL_MS = 100;

type OnRecord = (record: RecordingRecord) => void;
/** A writer that loses a record deletes `lossMarker`. */
type Work<T> = (file: string, lossMarker: string) => Promise<T>;

function temporaryFolder(): string {
  try {
    return mkdtempSync(join(tmpdir(), 'loopscope-'));
  } catch (error) {
    const message = `Cannot write to the temporary folder (${messageOf(error)}). Set TMPDIR to one that you can write to.`;
    throw new LoopscopeError('LOOPSCOPE_UNWRITABLE', message, { cause: error });
  }
}

/** Gives `work` an empty recording, in the wanted file or a temporary one, and follows it as it grows. */
export async function whileRecording<T>(
  wanted: string | undefined,
  onRecord: OnRecord,
  work: Work<T>,
): Promise<[T, Recording]> {
  const folder = temporaryFolder();
  const file = resolve(wanted ?? join(folder, 'recording.ndjson'));
  const lossMarker = join(folder, 'nothing-lost');
  try {
    writeFileSync(lossMarker, '');
    const [result, recording] = await replacingRecording(file, () =>
      tailing(file, onRecord, () => work(file, lossMarker)),
    );
    if (!existsSync(lossMarker) && recording.lost.length === 0)
      recording.lost.push(lostRecord(1, 'the recording could not be written', now()));
    return [result, recording];
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A hang is reported at growing intervals, so one that ends with its process lasted longer than its last report says. */
class OpenHangs {
  readonly #hangs = new Map<string, Finding>();

  note(record: RecordingRecord): void {
    if (record.type !== 'finding') return;
    if (record.ongoing && record.threadId === 0 && record.kind !== 'pool') this.#hangs.set(record.id, { ...record });
    else this.#hangs.delete(record.id);
  }

  tick(): void {
    for (const hang of this.#hangs.values())
      if (isAlive(hang.pid)) hang.durationMs = Math.max(hang.durationMs, Date.now() - Date.parse(hang.time));
  }

  lengthen(recording: Recording): Recording {
    const lengthened = (finding: Finding) => ({
      ...finding,
      durationMs: (this.#hangs.get(finding.id) ?? finding).durationMs,
    });
    return { ...recording, findings: recording.findings.map(lengthened) };
  }
}

async function tailing<T>(file: string, onRecord: OnRecord, work: () => Promise<T>): Promise<[T, Recording]> {
  const descriptor = openSync(file, 'r');
  const buffer = Buffer.allocUnsafe(1 << 16);
  const decoder = new StringDecoder();
  const reader = new RecordingReader();
  const hangs = new OpenHangs();
  const readNew = () => {
    for (let size = readSync(descriptor, buffer); size > 0; size = readSync(descriptor, buffer)) {
      for (const record of reader.write(decoder.write(buffer.subarray(0, size)))) {
        hangs.note(record);
        onRecord(record);
      }
    }
    hangs.tick();
  };
  const timer = setInterval(readNew, TAIL_MS);
  try {
    const result = await work();
    readNew();
    reader.write('', true);
    return [result, hangs.lengthen(reader.read())];
  } finally {
    clearInterval(timer);
    closeSync(descriptor);
  }
}
