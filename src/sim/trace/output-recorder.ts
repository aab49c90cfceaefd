import type { OutputLine } from '../../model/trace.ts';

type Part = NonNullable<OutputLine['parts']>[number];

/** The lines that a run prints, each at the steps that wrote it. */
export class OutputRecorder {
  readonly lines: OutputLine[] = [];
  /** The writes that began the line which each stream has yet to end. */
  readonly #parts: Record<OutputLine['stream'], Part[]> = { stdout: [], stderr: [] };

  addPart(stream: OutputLine['stream'], part: Part): void {
    const parts = this.#parts[stream];
    if (parts.at(-1)?.step === part.step) parts.pop();
    parts.push(part);
  }

  addLine(line: OutputLine): void {
    const parts = this.#parts[line.stream].splice(0);
    const last = parts.at(-1);
    // If only the line's end is new, as when the run ends in the middle of a line, it was printed before.
    if (last?.length === line.text.length && last.step >= (this.lines.at(-1)?.step ?? 0)) {
      Object.assign(line, { step: last.step, site: last.site });
    }
    const earlier = parts.filter(({ step }) => step < line.step);
    this.lines.push(earlier.length > 0 ? { ...line, parts: earlier } : line);
  }
}
