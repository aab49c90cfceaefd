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
const SHORT_STRING_CHARS = 12;

/** The index of the quote that ends the string whose content starts at `from`, or `limit`. */
export function endOfString(text: string, from: number, limit: number): number {
  const shortLimit = Math.min(from + SHORT_STRING_CHARS, limit);
  let at = from;
  for (; at < shortLimit; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) return at;
    if (code === BACKSLASH) at++;
  }
  return closingQuote(text, at, limit);
}

/**
 * Follows brackets from the start of a member up to `limit`, and validates nothing.
 *
 * Entry n of the result is where the whole members end in the container that is open n levels further in: at its last
 * comma, or 0 if it has none yet. So one scan serves every level. It stops early where the starting container closes,
 * which is then entry 0, or where nesting goes past `levelsLeft`.
 */
export function scanMembers(text: string, from: number, limit: number, levelsLeft: number): number[] {
  const ends = [0];
  let level = 0;
  for (let at = from; at < limit; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = endOfString(text, at + 1, limit);
    else if (code === COMMA) ends[level] = at;
    else if (code < OPEN_ARRAY) continue;
    else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
      if (level === levelsLeft) break;
      ends[++level] = 0;
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) {
      ends[level] = at;
      if (level-- === 0) break;
    }
  }
  return ends;
}
