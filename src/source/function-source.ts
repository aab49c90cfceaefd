import { packageOf } from '../model/format.ts';
import { type Frame, isTopLevel, nodeModuleOf, type Ownership, ownershipOf, type Role, roleOf } from './frames.ts';
import { isMinified } from './line-calls.ts';
import { type Outline, outlineOf } from './outline.ts';
import type { SourceText } from './text.ts';

export type { Frame };

type Found = {
  file: string;
  line: number;
  column: number;
  /** The original text, where it can be read and matches the code that ran. */
  text: () => SourceText | null;
  /** The original lines behind one line of the code that ran. */
  linesOf: (generatedLine: number) => number[];
};

/** A function in the file that its author wrote, classified once for all who read it. */
export class FunctionSource {
  readonly frame: Frame;
  readonly file: string;
  readonly line: number;
  readonly name: string;
  readonly ownership: Ownership;
  readonly package: string | null;
  /** Empty outside Node. */
  readonly nodeModule: string;
  readonly role: Role | null;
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
    this.package = packageOf(found.file);
    this.nodeModule = nodeModuleOf(frame);
    this.role = roleOf(frame);
    this.text = found.text;
    this.linesOf = found.linesOf;
    this.#column = found.column;
  }

  /** Where the function starts, if its line alone does not tell it from others. */
  get distinctColumn(): number | undefined {
    const text = this.text()?.line(this.line) ?? '';
    const before = text.slice(0, this.#column);
    const followsAnother =
      this.frame.name !== '' && !isMinified(text) && /\}\s*[;,]?\s*(?:async )?function\b/.test(before);
    return isMinified(text) || followsAnother ? this.#column : undefined;
  }

  get outline(): Outline | null {
    if (this.#outline === undefined) {
      const text = this.text();
      this.#outline = text && outlineOf(text, isTopLevel(this.frame) ? null : text.offsetOf(this.line, this.#column));
    }
    return this.#outline;
  }
}
