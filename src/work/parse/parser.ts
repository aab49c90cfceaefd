import {
  BACKSLASH,
  BYTE_ORDER_MARK,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  closingQuote,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  skipWhitespace,
} from '../characters.ts';
import { JsonSyntaxError, tooDeep, tooLarge } from '../errors.ts';
import { MAX_STRING_CHARS } from '../limits.ts';
import { Container } from './container.ts';
import { isSmall, tryParse } from './native.ts';
import { Runs } from './runs.ts';
import { ParseRecord } from './source-text.ts';
import { cutBetweenEscapes, endOfLiteral, endOfPlainString, faultInString, LONGEST_ESCAPE } from './tokens.ts';

type Expecting = 'start' | 'value' | 'first member' | 'member' | 'key text' | 'colon' | 'value text' | 'separator';

/**
 * Parses one document a slice at a time. Native `JSON.parse` does nearly all the work, on runs of members and pieces of
 * strings. This class reads single tokens only between those: to enter what is too large, and to locate a fault.
 */
export class Parser {
  value: unknown;
  done = false;
  private readonly sliceChars: number;
  private readonly maxDepth: number;
  /** Whether each primitive is left as a `ParseRecord`. */
  private readonly keepsSource: boolean;
  private readonly runs: Runs;
  private readonly open: Container[] = [];
  private expecting: Expecting = 'start';
  private string = '';
  /** The content of that string as it was written, if the source is kept. */
  private stringSource = '';
  private text = '';
  private at = 0;
  /** The position of `text` in the whole input. */
  private offset: number;
  private queued: string[] = [];
  private queuedChars = 0;
  private ended = false;
  /** A step needs this much text ahead of it, unless the input has ended. */
  private wantedChars: number;

  constructor(sliceChars: number, maxDepth: number, offset = 0, keepsSource = false) {
    this.keepsSource = keepsSource;
    this.offset = offset;
    this.sliceChars = sliceChars;
    this.maxDepth = maxDepth;
    this.runs = new Runs(sliceChars, maxDepth, keepsSource);
    this.wantedChars = this.pieceChars + 1;
  }

  private get pieceChars(): number {
    return Math.max(this.sliceChars, LONGEST_ESCAPE);
  }

  write(text: string): void {
    if (text === '') return;
    this.queued.push(text);
    this.queuedChars += text.length;
  }

  end(): void {
    this.ended = true;
  }

  get canStep(): boolean {
    return !this.done && (this.ended || this.text.length - this.at + this.queuedChars >= this.wantedChars);
  }

  /** Parses about one slice. */
  step(): void {
    if (this.queuedChars > 0) this.takeQueued();
    if (this.expecting === 'start' && this.parseWhole()) return;
    this.wantedChars = this.pieceChars + 1;
    const pause = this.at + this.sliceChars / 2;
    do this.advance();
    while (this.at < pause && this.canStep);
  }

  /** A short stream goes to native in one call. */
  private parseWhole(): boolean {
    if (this.ended && isSmall(this.text.length, this.sliceChars, this.maxDepth))
      this.value = tryParse(this.text, this.keepsSource);
    this.done = this.value !== undefined;
    return this.done;
  }

  private takeQueued(): void {
    const rest = this.text.slice(this.at);
    if (rest.length + this.queuedChars > MAX_STRING_CHARS) throw tooLong('number');
    this.text = (rest === '' ? this.queued : [rest, ...this.queued]).join('');
    this.offset += this.at;
    this.at = 0;
    this.queued = [];
    this.queuedChars = 0;
    this.runs.forgetPositions();
  }

  private advance(): void {
    const { text, at, expecting } = this;
    if (expecting === 'key text' || expecting === 'value text') return this.readStringPiece();
    const container = this.open.at(-1);
    if (at === text.length) {
      if (expecting !== 'separator' || container) throw this.faultAt(at);
      this.done = true;
      return;
    }
    this.at = skipWhitespace(text, at, Math.min(at + this.sliceChars, text.length));
    if (this.at > at) return;

    const code = text.charCodeAt(at);
    if (expecting === 'start' && code === BYTE_ORDER_MARK && this.offset + at === 0) this.accept('value');
    else if (expecting === 'start' || expecting === 'value') this.readValue(code);
    else if (expecting === 'colon' && code === COLON) this.accept('value');
    else if (!container || expecting === 'colon') throw this.faultAt(at);
    else if (expecting !== 'member' && code === (container.isArray ? CLOSE_ARRAY : CLOSE_OBJECT)) this.close(container);
    else if (expecting !== 'separator') this.readMembers(code, container);
    else if (code === COMMA) this.accept('member');
    else throw this.faultAt(at);
  }

  private readMembers(code: number, container: Container): void {
    const run = this.runs.read(this.text, this.at, this.open.length, container.isArray);
    if (run) {
      container.addRun(run);
      this.at = this.runs.end;
      this.expecting = 'separator';
    } else if (container.isArray) this.readValue(code);
    else if (code === QUOTE) this.startString('key text');
    else throw this.faultAt(this.at);
  }

  private readValue(code: number): void {
    if (code === QUOTE) return this.startString('value text');
    if (code !== OPEN_ARRAY && code !== OPEN_OBJECT) return this.readLiteral();
    if (this.open.length >= this.maxDepth) throw tooDeep(this.maxDepth);
    this.open.push(new Container(code === OPEN_ARRAY));
    this.accept('first member');
  }

  private close(container: Container): void {
    this.open.pop();
    this.at++;
    this.complete(container.finish());
  }

  private readLiteral(): void {
    const end = endOfLiteral(this.text, this.at);
    if (end === this.text.length && !this.ended) {
      // Doubling keeps a number of any length linear.
      this.wantedChars = 2 * (end - this.at);
      return;
    }
    const value = tryParse(this.text.slice(this.at, end), this.keepsSource);
    if (value === undefined) throw this.faultAt(end);
    this.at = end;
    this.complete(value);
  }

  private startString(expecting: 'key text' | 'value text'): void {
    this.accept(expecting);
    const end = endOfPlainString(this.text, this.at);
    if (end === undefined) return;
    // A value must be a copy, or it would keep the whole input alive. V8 copies keys itself.
    const { text, at } = this;
    this.string = expecting === 'key text' ? text.slice(at, end - 1) : (tryParse(text.slice(at - 1, end)) as string);
    if (this.keepsSource) this.stringSource = this.string;
    this.endString(end);
  }

  private readStringPiece(): void {
    const piece = this.text.slice(this.at, this.at + this.pieceChars);
    const isLast = this.ended && this.at + piece.length === this.text.length;
    const cut = isLast ? piece.length : cutBetweenEscapes(piece);
    const firstQuote = piece.indexOf('"');
    // In a long string full of escaped quotes, such as embedded JSON, trying costs less than looking at each quote.
    const mayGoOn = this.string !== '' && !isLast && firstQuote > 0 && piece.charCodeAt(firstQuote - 1) === BACKSLASH;
    if (mayGoOn && this.addToString(piece, cut)) return;

    const quote = firstQuote === -1 ? piece.length : closingQuote(piece, 0);
    const closes = quote < piece.length;
    if (closes && this.addToString(piece, quote)) this.endString(this.at + 1);
    else if (closes || isLast || !this.addToString(piece, cut)) throw this.faultAt(this.at + faultInString(piece));
  }

  private addToString(piece: string, length: number): boolean {
    const decoded = tryParse(`"${piece.slice(0, length)}"`) as string | undefined;
    if (decoded === undefined) return false;
    if (this.string.length + decoded.length > MAX_STRING_CHARS) throw tooLong('string');
    this.string += decoded;
    if (this.keepsSource) this.stringSource += piece.slice(0, length);
    this.at += length;
    return true;
  }

  private endString(end: number): void {
    const { string, stringSource } = this;
    const container = this.open.at(-1);
    this.string = this.stringSource = '';
    this.at = end;
    if (!container || this.expecting === 'value text') {
      return this.complete(this.keepsSource ? new ParseRecord(string, `"${stringSource}"`) : string);
    }
    container.key = string;
    this.expecting = 'colon';
  }

  private accept(next: Expecting): void {
    this.at++;
    this.expecting = next;
  }

  private complete(value: unknown): void {
    const container = this.open.at(-1);
    if (container) container.add(value);
    else this.value = value;
    this.expecting = 'separator';
  }

  private faultAt(at: number): JsonSyntaxError {
    return new JsonSyntaxError(this.offset + at, this.text[at]);
  }
}

const tooLong = (what: string) =>
  tooLarge(`A ${what} in the JSON is longer than ${MAX_STRING_CHARS} characters, which V8 cannot hold. Split it.`);
