import type { Samples } from '../../model/finding.ts';
import { saveFile } from '../shared/save-file.ts';

const ROOT_ID = 1;
const idOf = (frame: number) => frame + ROOT_ID + 1;

/** V8's own profile format: times in microseconds, lines counted from 0, one root. */
export function toCpuProfile({ frames, ticks, intervalMs }: Samples) {
  const nodes = [{ function: '(root)', file: '', line: 0 }, ...frames].map((place, index) => ({
    id: index + ROOT_ID,
    callFrame: {
      functionName: place.function,
      scriptId: '0',
      url: place.file,
      lineNumber: place.line - 1,
      columnNumber: place.line > 0 ? 0 : -1,
    },
    children: [] as number[],
  }));
  frames.forEach(({ parent }, frame) => nodes[parent + 1]?.children.push(idOf(frame)));
  const interval = Math.round(intervalMs * 1000);
  const samples = ticks.map(idOf);
  const timeDeltas = samples.map((_, index) => (index === 0 ? 0 : interval));
  return { nodes, startTime: 0, endTime: ticks.length * interval, samples, timeDeltas };
}

export function saveCpuProfile(samples: Samples, name: string): void {
  saveFile(`${name}.cpuprofile`, JSON.stringify(toCpuProfile(samples)));
}
