import { BACKSLASH, isEscaped } from '../characters.ts';

const NUMBER_START = /-?(?:(?:0|[1-9]\d*)(?:\.(?:\d+(?:[eE][+-]?\d*)?)?|[eE][+-]?\d*)?)?/y;
const KEYWORD_START = /t(?:r(?:ue?)?)?|f(?:a(?:l(?:se?)?)?)?|n(?:u(?:ll?)?)?/y;
// oxlint-disable-next-line no-control-regex -- JSON forbids exactly these in a string
const STRING_START = /(?:[^"\\\0-\x1f]+|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*(?:\\(?:u[\da-fA-F]{0,3})?)?/y;
// oxlint-disable-next-line no-control-regex -- as above
const PLAIN_STRING = /[^"\\\0-\x1f]{0,64}"/y;

export const LONGEST_ESCAPE = '\\u0000'.length;

function endOfMatch(pattern: RegExp, text: string, at: number): number | undefined {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : undefined;
}

/** The first index at which the text from `at` is no longer the start of a number, `true`, `false` or `null`. */
export const endOfLiteral = (text: string, at: number): number =>
  endOfMatch(KEYWORD_START, text, at) ?? endOfMatch(NUMBER_START, text, at) ?? at;

/** The index of the first character that cannot stand where it does in this part of a string's content. */
export const faultInString = (content: string): number => endOfMatch(STRING_START, content, 0) ?? 0;

/** The index after the closing quote, if the content from `at` is short and needs no decoding. */
export const endOfPlainString = (text: string, at: number): number | undefined => endOfMatch(PLAIN_STRING, text, at);

/** Where to cut a string's content at or just before its end, so that no escape is split. */
export function cutBetweenEscapes(content: string): number {
  for (let at = content.length - 1; at >= 0 && at > content.length - LONGEST_ESCAPE; at--) {
    if (content.charCodeAt(at) === BACKSLASH) return isEscaped(content, 0, at) ? content.length : at;
  }
  return content.length;
}
