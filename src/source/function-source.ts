import { packageOf } from '../model/format.ts';
import { type Outline, outlineOf } from './outline.ts';
import type { SourceText } from './text.ts';

/** A function as V8 names it: where it starts in the code that ran, with lines from 1 and columns from 0. */
export type Frame = { url: string; name: string; line: number; column: number };

export type Ownership = 'application' | 'dependency' | 'node' | 'native';

export const isTopLevel = (frame: Frame): boolean => frame.name === '' && frame.line <= 1 && frame.column <= 0;

type Found = {
  file: string;
  line: number;
  column: number;
  /** The original text, where it can be read and matches the code that ran. */
  text: () => SourceText | null;
  /** The original lines behind one line of the code that ran. */
  linesOf: (generatedLine: number) => number[];
};

/** A function in the file that its author wrote. */
export class FunctionSource {
  readonly frame: Frame;
  readonly file: string;
  readonly line: number;
  readonly name: string;
  readonly ownership: Ownership;
  readonly text: Found['text'];
  readonly linesOf: Found['linesOf'];
  readonly #column: number;
  #outline: Outline | null | undefined;

  constructor(frame: Frame, found: Found) {
    this.frame = frame;
    this.file = found.file;
    this.line = found.line;
    this.name = frame.name || (isTopLevel(frame) && frame.url ? '(top level)' : '(anonymous)');
    this.ownership = ownershipOf(found.file);
    this.text = found.text;
    this.linesOf = found.linesOf;
    this.#column = found.column;
  }

  get outline(): Outline | null {
    if (this.#outline === undefined) {
      const text = this.text();
      this.#outline = text && outlineOf(text, isTopLevel(this.frame) ? null : text.offsetOf(this.line, this.#column));
    }
    return this.#outline;
  }
}

function ownershipOf(file: string): Ownership {
  // Code with no file of its own, as from `eval`, is the doing of the line that ran it.
  if (/^(?:$|wasm:|evalmachine\.)/.test(file)) return 'native';
  if (file.startsWith('node:')) return 'node';
  return packageOf(file) ? 'dependency' : 'application';
}
