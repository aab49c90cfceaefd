// What the Stalls page is given. Places, stacks and long texts repeat, so findings refer to them by index.
import type { Change } from '../../model/baseline.ts';
import type { Excerpt, Finding, Place } from '../../model/finding.ts';
import type { Repeats } from '../../model/recording.ts';
import type { Summary } from '../../model/summary.ts';

/** One column for each measure. Times are milliseconds since the recording began. */
export type Windows = {
  startMs: number[];
  durationMs: number[];
  delayMs: number[];
  utilization: number[];
  poolWaitMs: (number | null)[];
};

export type Thread = { name: string; thresholdMs: number | undefined; windows: Windows };

export type PackedSamples = { intervalMs: number; places: number[]; parents: number[]; ticks: number[] };

export type PackedFinding = Omit<Finding, 'culprit' | 'caller' | 'stack' | 'advice' | 'samples'> & {
  thread: number;
  startMs: number;
  culprit: number | null;
  caller: number | null;
  stack: number;
  advice: number;
  packedSamples: PackedSamples | undefined;
};

export type Baseline = {
  /** By the key of each current cause. */
  changes: [key: string, { change: Change; meanBeforeMs: number | null }][];
  fixed: { headline: string; count: number; totalMs: number }[];
};

export type StallsData = {
  title: string;
  facts: string[];
  durationMs: number;
  /** The verdict in a sentence. */
  verdict: string;
  load: Pick<Summary, 'delay' | 'utilization' | 'poolWaitMs' | 'busiest' | 'cwd'>;
  threads: Thread[];
  places: Place[];
  stacks: number[][];
  advice: string[];
  findings: PackedFinding[];
  repeats: Repeats[];
  baseline: Baseline | undefined;
};

export const covers = ({ file, firstLine, lines }: Excerpt, place: Place): boolean =>
  file === place.file && place.line >= firstLine && place.line < firstLine + lines.length;
