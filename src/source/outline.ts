import jsTokens from 'js-tokens';
import type { SourceText } from './text.ts';

/** `a.b.c(…)` has the path `['a', 'b', 'c']`. A path that starts from an expression starts with ''. */
export type WrittenCall = { line: number; endLine: number; path: string[]; name: string };
export type WrittenLoop = { line: number; endLine: number };

/** What one function does itself, leaving out the functions inside it. */
export type Outline = {
  firstLine: number;
  lastLine: number;
  calls: WrittenCall[];
  loops: WrittenLoop[];
  awaitLines: number[];
};

type Token = { value: string; isName: boolean; line: number };

const MAX_TOKENS = 200_000;
const OPENERS = new Set(['(', '[', '{']);
const CLOSERS = new Set([')', ']', '}']);
const LOOPS = new Set(['for', 'while', 'do']);
const NOT_CALLS = new Set([
  'if',
  'switch',
  'catch',
  'return',
  'typeof',
  'void',
  'await',
  'yield',
  'async',
  'of',
  'in',
  'else',
  'case',
  'throw',
]);
const STATEMENTS = new Set([
  'const',
  'let',
  'var',
  'function',
  'class',
  'export',
  'import',
  'return',
  'if',
  'for',
  'while',
]);
const BEFORE_A_TYPE = new Set([':', '|', '&', '<', ',', 'is']);

/** Tokens, not a syntax tree: they serve TypeScript and JSX alike, and can start in the middle of a large file. */
class Tokens {
  readonly #read: Token[] = [];
  readonly #rest: Iterator<{ type: string; value: string }>;
  readonly #source: SourceText;
  #offset: number;

  constructor(source: SourceText, offset: number) {
    this.#rest = jsTokens(source.text.slice(offset))[Symbol.iterator]();
    this.#source = source;
    this.#offset = offset;
  }

  at(index: number): Token | undefined {
    while (this.#read.length <= Math.min(index, MAX_TOKENS)) {
      const next = this.#rest.next();
      if (next.done) break;
      const { type, value } = next.value;
      if (!/Space|Comment|Terminator/.test(type)) {
        this.#read.push({ value, isName: type.includes('Identifier'), line: this.#source.lineAt(this.#offset) });
      }
      this.#offset += value.length;
    }
    return this.#read[index];
  }

  valueAt(index: number): string {
    return this.at(index)?.value ?? '';
  }

  /** The index just past the token at `index`, or past its partner if it opens a bracket. */
  skip(index: number): number {
    let depth = 0;
    do {
      const value = this.valueAt(index++);
      if (OPENERS.has(value)) depth++;
      else if (CLOSERS.has(value)) depth--;
    } while (depth > 0 && this.at(index));
    return index;
  }

  /** The end of a block, or of an expression or statement without braces. */
  endOfBody(start: number): number {
    if (this.valueAt(start) === '{') return this.skip(start);
    let index = this.skip(start);
    for (let token = this.at(index); token; token = this.at(index)) {
      if (CLOSERS.has(token.value) || token.value === ',' || token.value === ';') break;
      if (STATEMENTS.has(token.value) && token.line > (this.at(index - 1) as Token).line) break;
      index = this.skip(index);
    }
    return index;
  }

  /** Passes over a function's name, parameters and return type. */
  startOfBody(index: number): number {
    for (; this.at(index); index = this.skip(index)) {
      if (this.valueAt(index) === '=>') return index + 1;
      const followsParameters = index > 0 && !BEFORE_A_TYPE.has(this.valueAt(index - 1));
      if (this.valueAt(index) === '{' && followsParameters) break;
    }
    return index;
  }

  /** Where a call's arguments open, past any `?.` or type arguments; -1 if the name is not called. */
  argumentsAfter(nameIndex: number): number {
    // TypeScript compiles a call of an import to `(0, module.name)(…)`, and a tagged template is a call too.
    if (
      this.valueAt(nameIndex + 1) === ')' &&
      this.valueAt(nameIndex - 4) === '0' &&
      this.valueAt(nameIndex + 2) === '('
    )
      return nameIndex + 2;
    if (this.valueAt(nameIndex + 1).startsWith('`')) return nameIndex + 1;
    let index = nameIndex + (this.valueAt(nameIndex + 1) === '?.' ? 2 : 1);
    if (this.valueAt(index) === '<') {
      while (/^(?:[\w$]+|[<>]+|[[\],.|])$/.test(this.valueAt(index))) index++;
      if (!this.valueAt(index - 1).endsWith('>')) return -1;
    }
    return this.valueAt(index) === '(' ? index : -1;
  }

  pathEndingAt(index: number): string[] {
    const path = [this.valueAt(index)];
    while (this.valueAt(index - 1) === '.' || this.valueAt(index - 1) === '?.') {
      index -= 2;
      path.unshift(this.at(index)?.isName ? this.valueAt(index) : '');
      if (path[0] === '') break;
    }
    return path;
  }
}

/** Outlines the function that starts at `offset`, or the file's top level if that is null. */
export function outlineOf(source: SourceText, offset: number | null): Outline {
  const tokens = new Tokens(source, offset ?? 0);
  const start = offset === null ? 0 : tokens.startOfBody(0);
  const end = offset === null ? Number.POSITIVE_INFINITY : tokens.endOfBody(start);
  const lineBefore = (index: number) => tokens.at(index - 1)?.line ?? Number.POSITIVE_INFINITY;
  const outline: Outline = {
    firstLine: source.lineAt(offset ?? 0),
    lastLine: lineBefore(end),
    calls: [],
    loops: [],
    awaitLines: [],
  };

  for (let index = start, token = tokens.at(index); token && index < end; token = tokens.at(index)) {
    const { value, line } = token;
    const isMember = /^\??\.$/.test(tokens.valueAt(index - 1));
    const argumentsAt = token.isName ? tokens.argumentsAfter(index) : -1;
    if (!isMember && (value === '=>' || value === 'function' || value === 'class')) {
      index = tokens.endOfBody(tokens.startOfBody(index));
      continue;
    }
    if (!isMember && LOOPS.has(value)) {
      const head = tokens.valueAt(index + 1) === 'await' ? index + 2 : index + 1;
      const body = value === 'do' ? head : tokens.skip(head);
      const isTailOfDo = outline.loops.some((loop) => loop.endLine === line && loop.line < line);
      if (!isTailOfDo)
        outline.loops.push({ line, endLine: tokens.valueAt(body) === ';' ? line : lineBefore(tokens.endOfBody(body)) });
    } else if (value === 'await') {
      outline.awaitLines.push(line);
    } else if (argumentsAt >= 0 && (isMember || !NOT_CALLS.has(value))) {
      const afterArguments = tokens.skip(argumentsAt);
      if (!isMember && tokens.valueAt(afterArguments) === '{') {
        index = tokens.skip(afterArguments);
        continue;
      }
      outline.calls.push({ line, endLine: lineBefore(afterArguments), path: tokens.pathEndingAt(index), name: value });
    }
    index++;
  }
  return outline;
}

/** Whether the file has a `function` of this name. */
export const declaresFunction = (source: SourceText, name: string): boolean =>
  source.text.includes(`function ${name}(`);
