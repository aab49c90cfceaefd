import { readFileSync, statSync } from 'node:fs';
import type { Excerpt, Place } from '../model/finding.ts';

export const MAX_SOURCE_BYTES = 64 * 1024 * 1024;
const EXCERPT_CONTEXT_LINES = 2;
const EXCERPT_LINE_LENGTH = 200;

/** A regular file's text, or null if it is missing or too large to be worth reading. */
export function readSource(file: string): string | null {
  try {
    const stats = statSync(file);
    return stats.isFile() && stats.size <= MAX_SOURCE_BYTES ? new TextDecoder().decode(readFileSync(file)) : null;
  } catch {
    return null;
  }
}

/** Source text with lines counted from 1, as V8 counts them. */
export class SourceText {
  readonly text: string;
  readonly #lineStarts = [0];

  constructor(text: string) {
    this.text = text;
    for (const end of text.matchAll(/\r\n|[\n\r\u2028\u2029]/g)) this.#lineStarts.push(end.index + end[0].length);
  }

  get lineCount(): number {
    return this.#lineStarts.length;
  }

  offsetOf(line: number, column: number): number {
    return Math.min(
      (this.#lineStarts[line - 1] ?? this.text.length) + column,
      this.#lineStarts[line] ?? this.text.length,
    );
  }

  lineAt(offset: number): number {
    let [low, high] = [0, this.#lineStarts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((this.#lineStarts[middle] as number) <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  }

  lineText(line: number): string {
    const text = this.text.slice(this.offsetOf(line, 0), this.offsetOf(line, EXCERPT_LINE_LENGTH + 1)).trimEnd();
    return text.length > EXCERPT_LINE_LENGTH ? `${text.slice(0, -1)}…` : text;
  }

  line(line: number): string {
    return this.text.slice(this.offsetOf(line, 0), this.offsetOf(line + 1, 0));
  }

  wordsOn(line: number): string[] {
    return this.line(line).split(/[^\w$]+/);
  }

  excerpt({ file, line }: Place): Excerpt {
    const firstLine = Math.max(1, line - EXCERPT_CONTEXT_LINES);
    const lines: string[] = [];
    for (let at = firstLine; at <= Math.min(line + EXCERPT_CONTEXT_LINES, this.#lineStarts.length); at++) {
      lines.push(this.lineText(at));
    }
    return { file, firstLine, lines };
  }
}
