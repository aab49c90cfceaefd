// Collects one slice of output as UTF-16 units. Joining millions of short strings would cost several times as much.
import { Buffer } from 'node:buffer';
import { BACKSLASH, DOT, isPairAt, MINUS, QUOTE, SPACE, ZERO } from '../characters.ts';

const CAPACITY = 32_768;
/** Longer text is copied by native code, whose call costs as much as this many turns of a loop. */
const SHORT_CHARS = 64;
/** Longer text is not copied at all. */
const LONG_CHARS = 2048;
const DECIMALS = 6;
const SCALE = 10 ** DECIMALS;

// oxlint-disable-next-line no-control-regex -- JSON escapes these
const MAY_NEED_ESCAPE = /["\\\0-\x1f\ud800-\udfff]/;
const ESCAPE_LETTERS = new Uint8Array(128);
for (const character of '"\\\n\r\t') ESCAPE_LETTERS[character.charCodeAt(0)] = JSON.stringify(character).charCodeAt(2);

const units = new Uint16Array(CAPACITY + 2 * LONG_CHARS);
const bytes = Buffer.from(units.buffer);
let length = 0;
let flushed = '';

/** Runs `write`, and returns what it wrote. It may be re-entered from a getter or `toJSON`. */
export function collect(write: () => void): string {
  flush();
  const outer = flushed;
  flushed = '';
  try {
    write();
    flush();
    return flushed;
  } finally {
    length = 0;
    flushed = outer;
  }
}

export const writtenChars = (): number => flushed.length + length;

function flush(): void {
  if (length === 0) return;
  flushed += bytes.toString('utf16le', 0, 2 * length);
  length = 0;
}

/** Makes room for one member's worth of short writes. */
export function reserve(): void {
  if (length > CAPACITY) flush();
}

export function writeUnit(code: number): void {
  units[length++] = code;
}

export function writeText(text: string): void {
  if (text.length > SHORT_CHARS) return writeLongText(text);
  const start = length;
  for (let index = 0; index < text.length; index++) units[start + index] = text.charCodeAt(index);
  length = start + text.length;
}

export function writeRepeated(text: string, times: number): void {
  const size = text.length;
  if (size * times > SHORT_CHARS) return writeLongText(text.repeat(times));
  const out = units;
  const end = length + size * times;
  for (let index = 0; index < size; index++) {
    const code = text.charCodeAt(index);
    for (let at = length + index; at < end; at += size) out[at] = code;
  }
  length = end;
}

function writeLongText(text: string): void {
  if (text.length > LONG_CHARS) {
    flush();
    flushed += text;
  } else {
    length += bytes.write(text, 2 * length, 'utf16le') / 2;
    reserve();
  }
}

export function writeString(text: string): void {
  const size = text.length;
  if (size > SHORT_CHARS) return writeLongString(text);
  const out = units;
  let at = length;
  out[at++] = QUOTE;
  for (let index = 0; index < size; index++) {
    const code = text.charCodeAt(index);
    if (code >= SPACE && code !== QUOTE && code !== BACKSLASH && (code < 0xd800 || code > 0xdfff)) out[at++] = code;
    else if (isPairAt(text, index)) {
      out[at++] = code;
      out[at++] = text.charCodeAt(++index);
    } else {
      const letter = ESCAPE_LETTERS[code];
      if (!letter) return writeLongText(JSON.stringify(text));
      out[at++] = BACKSLASH;
      out[at++] = letter;
    }
  }
  out[at++] = QUOTE;
  length = at;
}

/** Writes part of a string's content, without quotes. Looking for escapes costs less than native's copy. */
export function writeStringContent(text: string): void {
  writeText(MAY_NEED_ESCAPE.test(text) ? JSON.stringify(text).slice(1, -1) : text);
}

function writeLongString(text: string): void {
  if (text.length > LONG_CHARS || MAY_NEED_ESCAPE.test(text)) return writeLongText(JSON.stringify(text));
  writeUnit(QUOTE);
  writeLongText(text);
  writeUnit(QUOTE);
}

export function writeNumber(number: number): void {
  const size = Math.abs(number);
  const scaled = Math.round(size * SCALE);
  // No two decimals of up to 15 digits are the same double, so one that reads back as this number is its shortest form.
  if (!(size < 1e9 && scaled / SCALE === size)) return writeText(JSON.stringify(number));
  if (number < 0) writeUnit(MINUS);
  const whole = size | 0;
  let digits = 1;
  for (let power = 10; power <= whole; power *= 10) digits++;
  writeDigits(whole, digits);
  if (whole === size) return;
  writeUnit(DOT);
  writeDigits((scaled - whole * SCALE) | 0, DECIMALS);
  while (units[length - 1] === ZERO) length--;
}

function writeDigits(number: number, digits: number): void {
  const start = length;
  let rest = number;
  for (let at = start + digits - 1; at >= start; at--) {
    const tens = (rest / 10) | 0;
    units[at] = ZERO + rest - tens * 10;
    rest = tens;
  }
  length = start + digits;
}
