import type { Samples } from '../../model/finding.ts';
import type { FunctionSource } from '../../source/function-source.ts';
import { type Located, weightOf } from './samples.ts';

const MAX_TICKS = 400;
const MAX_FRAMES = 300;
const MAX_DEPTH = 48;
/** Samples of uneven weight are drawn this many times over, so that the widths can follow their weights. */
const UNEVEN_TICKS = 4;

/** Picks samples at even steps of their weight, so that each one picked stands for the same time. */
function evenly(samples: readonly Located[]): Located[] {
  const isEven = samples.every(({ weight }) => weight === samples[0]?.weight);
  const step = weightOf(samples) / Math.min(MAX_TICKS, samples.length * (isEven ? 1 : UNEVEN_TICKS));
  const picked: Located[] = [];
  let passed = 0;
  for (const sample of samples) {
    passed += sample.weight;
    while ((picked.length + 0.5) * step < passed) picked.push(sample);
  }
  return picked;
}

/** A deep stack keeps its root and its inner end, which is where the time goes. */
const shortened = (sources: FunctionSource[]) =>
  sources.length > MAX_DEPTH ? [...sources.slice(0, MAX_DEPTH / 2), ...sources.slice(-MAX_DEPTH / 2)] : sources;

/** A stall's samples in a bounded form, for its flame graph. */
export function callTreeOf(samples: readonly Located[], durationMs: number): Samples {
  const frames: Samples['frames'] = [];
  const children = new Map<number, Map<FunctionSource, number>>();
  const ticks: number[] = [];
  for (const { sources } of evenly(samples)) {
    let parent = -1;
    for (const source of shortened(sources)) {
      const siblings = children.get(parent) ?? new Map<FunctionSource, number>();
      children.set(parent, siblings);
      if (!siblings.has(source)) {
        if (frames.length >= MAX_FRAMES) break;
        // A pattern is source text, which is recorded only on request.
        const name = source.role === 'regexp' ? '(regular expression)' : source.name;
        siblings.set(source, frames.push({ file: source.file, line: source.line, function: name, parent }) - 1);
      }
      parent = siblings.get(source) as number;
    }
    if (parent >= 0) ticks.push(parent);
  }
  return { intervalMs: Math.round((durationMs / Math.max(1, ticks.length)) * 1000) / 1000, frames, ticks };
}
