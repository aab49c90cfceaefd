import { readSource, SourceText } from '../../source/text.ts';
import { forReal } from '../node/real.ts';
import type { TracedStack } from './sites.ts';

/** The user's files, read once in each traced run. They tell what no hook does. */
export class Sources {
  readonly #files = new Map<string, SourceText>();

  #read(file: string): SourceText {
    let source = this.#files.get(file);
    if (!source) this.#files.set(file, (source = new SourceText(forReal(() => readSource(file)) ?? '')));
    return source;
  }

  /** The word at which the innermost of the user's frames stands, such as `yield`. */
  wordAt({ frames: [frame], column }: TracedStack): string | undefined {
    if (!frame) return undefined;
    const source = this.#read(frame.file);
    const offset = source.offsetOf(frame.line, column - 1);
    return /^\w+/.exec(source.text.slice(offset, offset + 20))?.[0];
  }

  /** Whether `callback` is written in the file of the innermost of the user's frames. */
  defines({ frames: [frame] }: TracedStack, callback: object): boolean {
    return frame !== undefined && this.#read(frame.file).text.includes(Function.prototype.toString.call(callback));
  }
}
