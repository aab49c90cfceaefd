import { createReadStream } from 'node:fs';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import { plural } from '../model/format.ts';
import type { Recording } from '../model/recording.ts';
import { RecordingReader } from '../model/recording-reader.ts';

/** Reads and merges recordings or logs. `-` is standard input, where finding nothing is no error. */
export async function readRecordings(paths: readonly string[]): Promise<Recording> {
  const reader = new RecordingReader();
  for (const path of paths) {
    let records = 0;
    try {
      const stream = path === '-' ? process.stdin : createReadStream(path, { highWaterMark: 1 << 20 });
      for await (const text of stream.setEncoding('utf8')) records += reader.write(text).length;
      records += reader.write('\n').length;
    } catch (error) {
      if (error instanceof LoopscopeError) throw error;
      throw new LoopscopeError('LOOPSCOPE_UNREADABLE', `Cannot read ${path} (${messageOf(error)}). Check the path.`, {
        cause: error,
      });
    }
    if (records === 0 && path !== '-') {
      const message = `${path} holds no loopscope records as UTF-8 text. Make one with \`loopscope run --json FILE\` or LOOPSCOPE_JSON.`;
      throw new LoopscopeError('LOOPSCOPE_NOT_A_RECORDING', message);
    }
  }
  if (reader.damaged > 0)
    console.error(`loopscope: Skipped ${plural(reader.damaged, 'record')}, cut off or damaged; the rest is reported.`);
  return reader.read();
}
