import { COMMA } from '../characters.ts';
import { tryParse } from './native.ts';
import { Scanner } from './scanner.ts';

/** A wrong guess wastes one native parse, so the next few slices are scanned. */
const SCANS_AFTER_WRONG_GUESS = 12;
const MAX_SEPARATOR_CHARS = 32;

/**
 * Finds runs of whole members and parses each with one native call.
 *
 * Where a run ends is only ever a guess: text that starts at a member, stops before a comma or a closing bracket, and
 * parses between brackets is a run of whole members, however its end was chosen.
 */
export class Runs {
  /** The index after the run that `read` last returned. */
  end = 0;
  private readonly sliceChars: number;
  private readonly maxDepth: number;
  private readonly keepsSource: boolean;
  private readonly scanner = new Scanner();
  private scanned = { ends: [] as number[], depth: 0, until: 0 };
  private invalidUntil = 0;
  /** What stands between members at one depth, such as `},{"id":`. Searching for it costs less than scanning. */
  private separator = { text: '', commaAt: 0, depth: 0 };
  private scansOwed = 0;

  constructor(sliceChars: number, maxDepth: number, keepsSource: boolean) {
    this.keepsSource = keepsSource;
    this.sliceChars = sliceChars;
    this.maxDepth = maxDepth;
  }

  /** Call when indexes into the text change. */
  forgetPositions(): void {
    this.scanner.limit = 0;
    this.scanned.until = 0;
    this.invalidUntil = 0;
  }

  /** The members from `at` on, as an array or object. Undefined if the next one is too large or a fault is near. */
  read(text: string, at: number, depth: number, isArray: boolean): unknown {
    if (at < this.invalidUntil) return undefined;
    if (at >= this.scanned.until || depth < this.scanned.depth) {
      const limit = Math.min(at + this.sliceChars, text.length);
      const guessed = this.guess(text, at, limit, depth, isArray);
      if (guessed) return guessed;
      // Many short scans, as on the way out of deep nesting, share one slice.
      if (this.scanner.limit - at <= (limit - at) / 2) this.scanner.load(text, at, limit);
      this.scan(text, at, depth);
    }
    const end = this.scanned.ends[depth - this.scanned.depth] ?? 0;
    if (end <= at) return undefined;
    const run = this.parse(text, at, end, isArray);
    if (!run) this.invalidUntil = end;
    return run;
  }

  private guess(text: string, at: number, limit: number, depth: number, isArray: boolean): unknown {
    const { separator } = this;
    if (separator.depth !== depth || this.scansOwed > 0 || limit === text.length) return undefined;
    if (depth + this.sliceChars / 2 > this.maxDepth) return undefined;
    const found = text.slice(at, limit).lastIndexOf(separator.text);
    const run = found > 0 ? this.parse(text, at, at + found + separator.commaAt, isArray) : undefined;
    if (!run) this.scansOwed = SCANS_AFTER_WRONG_GUESS;
    return run;
  }

  private scan(text: string, at: number, depth: number): void {
    const { limit } = this.scanner;
    const ends = this.scanner.endsOfMembers(at, this.maxDepth - depth);
    const end = ends[0] ?? 0;
    const closes = end > 0 && text.charCodeAt(end) !== COMMA;
    // A short remainder is scanned again with the next slice. Only a long one is worth entering.
    const isRemainderShort = end > 0 && limit - end < this.sliceChars / 4;
    this.scanned = { ends, depth, until: closes || isRemainderShort ? end : limit };
    if (closes) return;
    if (this.scansOwed > 0) this.scansOwed--;
    if (isRemainderShort) this.separator = { ...separatorAt(text, end, at), depth };
  }

  private parse(text: string, at: number, end: number, isArray: boolean): unknown {
    this.end = end;
    const members = text.slice(at, end);
    return tryParse(isArray ? `[${members}]` : `{${members}}`, this.keepsSource);
  }
}

/** The text around a comma, as far as the member after it begins like another member. Digits are taken to vary. */
function separatorAt(text: string, comma: number, otherMember: number): { text: string; commaAt: number } {
  const before = /[\]}"]/.test(text.charAt(comma - 1)) ? text.charAt(comma - 1) : '';
  const following = text.slice(comma, comma + MAX_SEPARATOR_CHARS);
  let length = /^,\s*/.exec(following)?.[0].length ?? 1;
  for (let other = otherMember; following[length] === text[other] && /\D/.test(text.charAt(other)); other++) length++;
  return { text: before + following.slice(0, length), commaAt: before.length };
}
