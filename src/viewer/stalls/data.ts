// What the Stalls page is given. Places, stacks and long texts repeat, so findings refer to them by index.
import type { Change } from '../../model/baseline.ts';
import type { Excerpt, Finding, Place } from '../../model/finding.ts';
import type { Repeats } from '../../model/recording.ts';
import type { Route } from '../../model/routes.ts';
import type { Summary } from '../../model/summary.ts';

/** One column for each measure. Times are milliseconds since the recording began. */
export type WindowColumns = {
  startMs: number[];
  durationMs: number[];
  delayMs: number[];
  utilization: number[];
  poolWaitMs: (number | null)[];
};

export type ThreadSeries = { name: string; thresholdMs: number | undefined; windows: WindowColumns };

export type PackedSamples = { intervalMs: number; places: number[]; parents: number[]; ticks: number[] };

export type PackedFinding = Omit<Finding, 'culprit' | 'caller' | 'stack' | 'advice' | 'samples'> & {
  /** An index into `causeKeys`. */
  cause: number;
  thread: number;
  startMs: number;
  culprit: number | null;
  caller: number | null;
  stack: number;
  advice: number;
  packedSamples: PackedSamples | undefined;
};

/** Stalls that were only counted, somewhere in a stretch of time. */
export type CountedStalls = Repeats & { thread: number; startMs: number; durationMs: number };

export const changeKey = (causeKey: string, route: string | undefined): string => `${causeKey} ${route ?? ''}`;

export type Baseline = {
  /** By the `changeKey` of each current cause, as a whole and on each route. */
  changes: [key: string, { change: Change; meanBeforeMs: number | null }][];
  fixed: { headline: string; count: number; totalMs: number }[];
};

export type StallsData = {
  title: string;
  facts: string[];
  durationMs: number;
  /** The verdict in a sentence. */
  verdict: string;
  load: Pick<Summary, 'delay' | 'utilization' | 'poolWaitMs' | 'busiest' | 'otherLinesMs' | 'noLineMs' | 'cwd'>;
  /** A sentence for each kind of evidence that is missing. */
  lost: string[];
  /** What held the process open, as the terminal says it. */
  pending: string;
  /** In the order of their ranks. */
  causeKeys: string[];
  routes: Route[];
  threads: ThreadSeries[];
  places: Place[];
  stacks: number[][];
  advice: string[];
  findings: PackedFinding[];
  repeats: CountedStalls[];
  baseline: Baseline | undefined;
};

export const covers = ({ file, firstLine, lines }: Excerpt, place: Place): boolean =>
  file === place.file && place.line >= firstLine && place.line < firstLine + lines.length;
