export const TAB = 0x09;
export const LINE_FEED = 0x0a;
export const CARRIAGE_RETURN = 0x0d;
export const SPACE = 0x20;
export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const MINUS = 0x2d;
export const DOT = 0x2e;
export const ZERO = 0x30;
export const COLON = 0x3a;
export const OPEN_ARRAY = 0x5b;
export const BACKSLASH = 0x5c;
export const CLOSE_ARRAY = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;
export const BYTE_ORDER_MARK = 0xfeff;

export const isWhitespace = (code: number): boolean =>
  code <= SPACE && (code === SPACE || code === LINE_FEED || code === CARRIAGE_RETURN || code === TAB);

/** Past this length, a regular expression is faster than the loop. */
const SHORT_WHITESPACE_CHARS = 64;

export function skipWhitespace(text: string, from: number, limit: number): number {
  let at = from;
  while (at < limit && isWhitespace(text.charCodeAt(at))) {
    if (++at - from < SHORT_WHITESPACE_CHARS) continue;
    const length = text.slice(at, limit).search(/[^ \n\r\t]/);
    return length < 0 ? limit : at + length;
  }
  return at;
}

/** Whether an odd number of backslashes, none before `from`, leads up to `at`. */
export function isEscaped(text: string, from: number, at: number): boolean {
  let start = at;
  while (start > from && text.charCodeAt(start - 1) === BACKSLASH) start--;
  return (at - start) % 2 === 1;
}

/** The quote that ends a string, searched from a point in it that is not inside an escape; else the end of the text. */
export function closingQuote(text: string, from: number): number {
  let at = text.indexOf('"', from);
  while (at !== -1 && isEscaped(text, from, at)) at = text.indexOf('"', at + 1);
  return at === -1 ? text.length : at;
}

export const isPairAt = (text: string, at: number): boolean => (text.codePointAt(at) ?? 0) > 0xffff;

/** `at`, or the index after it if that would split a surrogate pair. */
export const cutBetweenPairs = (text: string, at: number): number => (isPairAt(text, at - 1) ? at + 1 : at);
