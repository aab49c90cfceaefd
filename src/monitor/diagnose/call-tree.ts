import type { Samples } from '../../model/finding.ts';
import type { FunctionSource } from '../../source/function-source.ts';
import type { Located } from './culprit.ts';

const MAX_TICKS = 400;
const MAX_FRAMES = 300;
const MAX_DEPTH = 48;

/** A stall's samples in a bounded form, for its flame graph. */
export function callTreeOf(samples: readonly Located[], durationMs: number): Samples {
  const stride = Math.ceil(samples.length / MAX_TICKS);
  const frames: Samples['frames'] = [];
  const children = new Map<number, Map<FunctionSource, number>>();
  const ticks: number[] = [];
  for (const { sources } of samples.filter((_, index) => index % stride === 0)) {
    let parent = -1;
    for (const source of sources.slice(0, MAX_DEPTH)) {
      const siblings = children.get(parent) ?? new Map<FunctionSource, number>();
      children.set(parent, siblings);
      if (!siblings.has(source)) {
        if (frames.length >= MAX_FRAMES) break;
        // A pattern is source text, which is recorded only on request.
        const name = source.name.startsWith('RegExp: ') ? '(regular expression)' : source.name;
        siblings.set(source, frames.push({ file: source.file, line: source.line, function: name, parent }) - 1);
      }
      parent = siblings.get(source) as number;
    }
    if (parent >= 0) ticks.push(parent);
  }
  return { intervalMs: Math.round((durationMs / Math.max(1, ticks.length)) * 1000) / 1000, frames, ticks };
}
