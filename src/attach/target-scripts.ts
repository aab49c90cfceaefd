import type { CallSite } from '../monitor/messages.ts';
import type { Frame } from '../source/frames.ts';
import { FunctionSource } from '../source/function-source.ts';
import { Scripts } from '../source/scripts.ts';
import { readSource } from '../source/text.ts';
import { isRunning, type ProcessId } from './proc.ts';

const keyOf = ({ file, line }: FunctionSource) => `${file}:${line}`;

/** The target's scripts, read as it sees them, which matters where it has mounts of its own. */
export class TargetScripts extends Scripts {
  /** By function, the original lines that stacks showed it on. */
  readonly #seenLines = new Map<string, Set<number>>();
  readonly #narrowed = new WeakMap<FunctionSource, FunctionSource>();

  constructor(target: ProcessId) {
    const { pid } = target;
    const readFile = (path: string) => readSource(isRunning(target) ? `/proc/${pid}/root${path}` : path);
    super({ pid, procRoot: '/proc', readFile });
  }

  /** One line of minified code stands for many. A stack also has a column, which says which of them ran. */
  noteSeen(sites: CallSite[]): void {
    for (const { frame, line, column } of sites) {
      const source = super.sourceOf(frame);
      const original = this.original(frame.url, line, column);
      if (original.file !== source.file) continue;
      this.#seenLines.set(keyOf(source), (this.#seenLines.get(keyOf(source)) ?? new Set<number>()).add(original.line));
    }
  }

  override sourceOf(frame: Frame): FunctionSource {
    const source = super.sourceOf(frame);
    const seen = this.#seenLines.get(keyOf(source));
    if (!seen || source.linesOf(frame.line).length <= 1) return source;
    const linesOf = (line: number) => {
      const all = source.linesOf(line);
      return all.some((each) => seen.has(each)) ? all.filter((each) => seen.has(each)) : all;
    };
    const { file, line, text } = source;
    const { column } = this.original(frame.url, frame.line, frame.column);
    const narrowed = this.#narrowed.get(source) ?? new FunctionSource(frame, { file, line, column, text, linesOf });
    this.#narrowed.set(source, narrowed);
    return narrowed;
  }
}
