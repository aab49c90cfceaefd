import { Buffer } from 'node:buffer';
import {
  BACKSLASH,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COMMA,
  closingQuote,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
} from '../characters.ts';

/** Up to this length a loop finds the end of a string sooner than a call to `indexOf`. */
const SHORT_STRING_CHARS = 32;

/** Follows brackets and quotes through one slice of text, and validates nothing. */
export class Scanner {
  /** The end of the slice, as an index into the text it was taken from. */
  limit = 0;
  private start = 0;
  private slice = '';
  /** The slice again: reading a typed array takes half as long as `charCodeAt`. */
  private units = new Uint16Array(0);

  load(text: string, start: number, limit: number): void {
    this.start = start;
    this.limit = limit;
    this.slice = text.slice(start, limit);
    if (this.units.length < this.slice.length) this.units = new Uint16Array(this.slice.length);
    Buffer.from(this.units.buffer).write(this.slice, 'utf16le');
  }

  /**
   * Scans from the start of a member. Entry n of the result is where the whole members end in the container that is
   * open n levels further in: at its last comma, or 0 if it has none yet. So one scan serves every level. It stops early
   * where the starting container closes, which is then entry 0, or where nesting goes past `levelsLeft`.
   */
  endsOfMembers(from: number, levelsLeft: number): number[] {
    const { units, start, slice } = this;
    const { length } = slice;
    const ends = [0];
    let level = 0;
    for (let at = from - start; at < length; at++) {
      const code = units[at] as number;
      if (code === QUOTE) {
        const shortLimit = Math.min(at + SHORT_STRING_CHARS, length);
        for (at++; at < shortLimit && units[at] !== QUOTE; at++) if (units[at] === BACKSLASH) at++;
        if (at >= shortLimit) at = closingQuote(slice, at);
      } else if (code === COMMA) ends[level] = start + at;
      else if (code < OPEN_ARRAY) continue;
      else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
        if (level >= levelsLeft) break;
        ends[++level] = 0;
      } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) {
        ends[level] = start + at;
        if (level-- === 0) break;
      }
    }
    return ends;
  }
}
