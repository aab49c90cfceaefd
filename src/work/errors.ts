import { LoopscopeError } from '../model/errors.ts';

/** A `SyntaxError`, so that code written around `JSON.parse` still recognises it. */
export class JsonSyntaxError extends SyntaxError {
  readonly code = 'LOOPSCOPE_JSON_SYNTAX';
  /** An index into the whole input as text, as `JSON.parse` counts. */
  readonly position: number;
  /** The character there, or undefined at the end of the input or of an NDJSON line. */
  readonly found: string | undefined;
  /** Counted from 1; known only for NDJSON. */
  readonly line: number | undefined;

  constructor(position: number, found: string | undefined, { line, advice }: { line?: number; advice?: string } = {}) {
    const what = found === undefined ? 'end of JSON' : `${describe(found)} in JSON`;
    const where = line === undefined ? `position ${position}` : `position ${position} (line ${line})`;
    const next = advice ?? (found === undefined ? 'Check that the input is complete.' : 'Correct the input there.');
    super(`Unexpected ${what} at ${where}. ${next}`);
    this.position = position;
    this.found = found;
    this.line = line;
  }
}

function describe(character: string): string {
  if (/[!-~]/.test(character)) return `'${character}'`;
  return `U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`;
}

/** A `TypeError`, as from `JSON.stringify`. */
export const unwritable = (code: 'LOOPSCOPE_JSON_CYCLE' | 'LOOPSCOPE_JSON_BIGINT', message: string): TypeError =>
  Object.assign(new TypeError(message), { code });

export const changed = (path: string) =>
  new LoopscopeError(
    'LOOPSCOPE_JSON_CHANGED',
    `The array at ${path} changed while it was being written. Leave it alone until the call ends, or pass a copy.`,
  );

export const tooLarge = (message: string) => new LoopscopeError('LOOPSCOPE_JSON_TOO_LARGE', message);

export const tooDeep = (maxDepth: number) =>
  new LoopscopeError(
    'LOOPSCOPE_JSON_TOO_DEEP',
    `The JSON is nested more than ${maxDepth} levels deep. Flatten it, or raise maxDepth.`,
  );

export const badArgument = (name: string, expected: string, actual: unknown) =>
  new LoopscopeError(
    'LOOPSCOPE_BAD_ARGUMENT',
    `${name} is ${process.getBuiltinModule('node:util').inspect(actual, { depth: -1, maxStringLength: 40 })}. Pass ${expected}.`,
  );
