import { constants } from 'node:fs';
import { rawFs } from './calls.ts';

/** The binding gives a file's status as one flat array, and reuses it. */
export type RawStats = Float64Array | BigInt64Array;

/** Each time takes two places: seconds, then nanoseconds. */
export const FIELD = { device: 0, mode: 1, inode: 7, size: 8, atime: 10, mtime: 12, ctime: 14, birthtime: 16 } as const;

export function statsOf(file: unknown, staysOnLink = false): Float64Array | undefined {
  try {
    const call = typeof file === 'number' ? 'fstat' : staysOnLink ? 'lstat' : 'stat';
    return rawFs(call, file, false, undefined, false) as Float64Array | undefined;
  } catch {
    // The call that is being modelled meets the same error, and reports it.
    return undefined;
  }
}

export const typeOf = (stats: Float64Array | undefined): number => (stats?.[FIELD.mode] ?? 0) & constants.S_IFMT;
