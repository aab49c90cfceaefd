import {
  BYTE_ORDER_MARK,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COMMA,
  closingQuote,
  isEscaped,
  isWhitespace,
  LINE_FEED,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
} from '../characters.ts';
import { JsonSyntaxError } from '../errors.ts';

/** `values` are top-level values that may span lines. A first value that does not span lines makes it `ndjson`. */
type Layout = 'array' | 'ndjson' | 'values';
type Expecting = 'start' | 'first record' | 'record' | 'rest of record' | 'separator' | 'nothing';

/** Cuts text into records, keeping its place from one piece to the next. It checks only what stands between them. */
export class Splitter {
  /** Where the current record starts in the whole input. */
  position = 0;
  private layout: Layout | undefined;
  private expecting: Expecting = 'start';
  private text = '';
  private at = 0;
  private offset = 0;
  private line = 1;
  private depth = 0;
  private inString = false;
  private inEscape = false;
  private spansLines = false;

  constructor(layout: 'array' | 'ndjson' | undefined) {
    this.layout = layout;
  }

  /** Whether the text that `next` returned stops short of its record's end. */
  get inRecord(): boolean {
    return this.expecting === 'rest of record';
  }

  write(text: string): void {
    this.offset += this.text.length;
    this.text = text;
    this.at = this.offset === 0 && text.charCodeAt(0) === BYTE_ORDER_MARK ? 1 : 0;
  }

  /** The text of the next record, or as much of it as there is. Undefined once the piece is used up. */
  next(): string | undefined {
    if (this.at === this.text.length || (!this.inRecord && !this.findRecord())) return undefined;
    const { text, at } = this;
    const end = this.layout === 'ndjson' ? text.indexOf('\n', at) : this.scan();
    this.at = end === -1 ? text.length : end;
    if (end !== -1) {
      this.expecting = this.layout === 'array' ? 'separator' : 'record';
      if (this.layout === 'values' && !this.spansLines) this.layout = 'ndjson';
    }
    return text.slice(at, this.at);
  }

  /** Throws if the input stopped inside its array. */
  end(): void {
    if (this.layout === 'array' && this.expecting !== 'nothing') throw this.fault();
  }

  /** Adds what only the splitter knows to a fault inside the current record. */
  place({ position, found }: JsonSyntaxError): JsonSyntaxError {
    if (this.layout === 'ndjson') return new JsonSyntaxError(position, found, { line: this.line });
    return new JsonSyntaxError(position, found ?? this.text[position - this.offset]);
  }

  private findRecord(): boolean {
    for (const { text } = this; this.at < text.length; this.at++) {
      const code = text.charCodeAt(this.at);
      if (code === LINE_FEED) this.line++;
      if (isWhitespace(code) || this.acceptPunctuation(code)) continue;
      this.position = this.offset + this.at;
      this.expecting = 'rest of record';
      return true;
    }
    return false;
  }

  private acceptPunctuation(code: number): boolean {
    const { expecting } = this;
    this.layout ??= code === OPEN_ARRAY ? 'array' : 'values';
    if (this.layout !== 'array' || expecting === 'record') return false;
    if (expecting === 'separator' && code === COMMA) this.expecting = 'record';
    else if (expecting === 'start' && code === OPEN_ARRAY) this.expecting = 'first record';
    else if (code === CLOSE_ARRAY && (expecting === 'separator' || expecting === 'first record')) {
      this.expecting = 'nothing';
    } else if (expecting === 'first record') return false;
    else throw this.fault();
    return true;
  }

  /** The index at which the record ends, or -1. */
  private scan(): number {
    const { text } = this;
    const inArray = this.layout === 'array';
    let { at, depth } = this;
    if (this.inString) at = this.skipString(this.inEscape ? at + 1 : at) + 1;
    this.depth = 0;
    for (; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === QUOTE) at = this.skipString(at + 1);
      else if (code === OPEN_OBJECT || code === OPEN_ARRAY) depth++;
      else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) {
        if (inArray && depth <= 1) return at + depth;
        depth--;
      } else if (inArray) {
        if (code === COMMA && depth === 0) return at;
      } else if (code === LINE_FEED) {
        if (depth <= 0) return at;
        this.spansLines = true;
      }
    }
    this.depth = depth;
    return -1;
  }

  private skipString(from: number): number {
    const { text } = this;
    const end = closingQuote(text, from);
    this.inString = end === text.length;
    this.inEscape = this.inString && isEscaped(text, from, end);
    return end;
  }

  private fault(): JsonSyntaxError {
    const found = this.text[this.at];
    const mayBeNdjson = this.expecting === 'nothing' && found === '[';
    const hint = mayBeNdjson ? { advice: "If each line is a record, pass format: 'ndjson'." } : {};
    return new JsonSyntaxError(this.offset + this.at, found, hint);
  }
}
