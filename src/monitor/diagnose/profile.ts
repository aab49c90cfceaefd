import type { Profiler } from 'node:inspector';
import type { Frame } from '../../source/frames.ts';
import type { Interval } from '../messages.ts';
import { groupsOf } from './diagnosis.ts';

/** One path through the call tree. */
export type CallPath = {
  /** Outermost first. */
  frames: Frame[];
  /** How many of its samples the clock took. */
  hits: number;
  /** Samples by line over the whole profile. For a native function, these are its caller's lines. */
  lineTicks: Profiler.PositionTickInfo[];
  /** The line that each frame was on in the code that ran, for a path that comes from a stack trace. */
  lines?: number[];
};

export type Sample = {
  at: number;
  state: 'code' | 'gc' | 'idle' | 'runtime';
  path: CallPath;
  /** Not taken by the clock, so it stands for no time: the watchdog asked for it, or V8 added it, as on a deoptimization. */
  forced: boolean;
  /** How long a forced sample waited for the thread to run JavaScript again. */
  waitedMs?: number;
};

export type Profile = Interval & { samples: Sample[] };

const STATES: Record<string, Sample['state']> = {
  '(garbage collector)': 'gc',
  '(idle)': 'idle',
  '(program)': 'runtime',
  '(root)': 'runtime',
};
const HOOK_FILES = /^node:internal\/(?:async|promise)_hooks$/;
/** Those of our functions that call the application's work, as `label()` and `expectStall()` do. */
const CALLS_WORK = /^#?label$|onLabel$|^expect(?:Stall)?$/;

/** Drops Node's hook plumbing around a callback, and the hooks that it calls. */
function withoutHooks(all: Frame[], isOwn: (frame: Frame) => boolean): Frame[] {
  // Our stand-in for a `console` method passes the call on, too.
  const passesOn = (frame: Frame, at: number) =>
    CALLS_WORK.test(frame.name) || all[at + 1]?.url.startsWith('node:internal/console/');
  const frames = all.filter((frame, at) => !(passesOn(frame, at) && isOwn(frame)));
  const hookAt = frames.findIndex(
    (frame) => isOwn(frame) || (HOOK_FILES.test(frame.url) && frame.name !== 'callbackTrampoline'),
  );
  return frames.slice(0, hookAt < 0 ? undefined : hookAt).filter((frame) => !HOOK_FILES.test(frame.url));
}

/**
 * Fixes V8's quirks once: lines from 0, microseconds as deltas, samples out of order, and samples that stand for no time.
 * `offsetMs` turns V8's clock into ours.
 */
export function importProfile(raw: Profiler.Profile, offsetMs: number, isOwn: (frame: Frame) => boolean): Profile {
  const nodes = new Map(raw.nodes.map((node) => [node.id, node]));
  const parents = new Map(raw.nodes.flatMap((node) => node.children?.map((child) => [child, node.id] as const) ?? []));
  const frames = new Map<number, Frame>();
  for (const { id, callFrame } of raw.nodes) {
    frames.set(id, {
      url: callFrame.url,
      name: callFrame.functionName,
      line: callFrame.lineNumber + 1,
      column: callFrame.columnNumber,
    });
  }
  const paths = new Map<number, CallPath>();

  function pathTo(id: number): CallPath {
    const all: Frame[] = [];
    for (let at = id; parents.has(at); at = parents.get(at) as number) all.push(frames.get(at) as Frame);
    const kept = withoutHooks(all.reverse(), isOwn);
    const path = {
      frames: kept,
      hits: nodes.get(id)?.hitCount ?? 0,
      lineTicks: kept.at(-1) === all.at(-1) ? (nodes.get(id)?.positionTicks ?? []) : [],
    };
    paths.set(id, path);
    return path;
  }

  let time = raw.startTime;
  const samples = (raw.samples ?? []).map((id, index): Sample => {
    time += raw.timeDeltas?.[index] ?? 0;
    const path = paths.get(id) ?? pathTo(id);
    const leaf = path.frames.at(-1);
    const state = leaf
      ? (leaf.url === '' && Object.hasOwn(STATES, leaf.name) && STATES[leaf.name]) || 'code'
      : 'runtime';
    return {
      at: time / 1000 + offsetMs,
      state,
      path,
      forced: false,
    };
  });
  samples.sort((a, b) => a.at - b.at);
  markForced(samples);
  return {
    from: raw.startTime / 1000 + offsetMs,
    to: raw.endTime / 1000 + offsetMs,
    samples,
  };
}

/**
 * From Node 24, V8 can add hundreds of samples within milliseconds. It does not say which they are, only how many
 * were real, so the ones closest to the sample before them are set aside.
 */
function markForced(samples: Sample[]): void {
  const withGaps = samples.map((sample, index) => ({ sample, gapMs: sample.at - (samples[index - 1]?.at ?? 0) }));
  for (const group of groupsOf(withGaps, ({ sample }) => sample.path)) {
    const extras = group.sort((a, b) => b.gapMs - a.gapMs).slice(group[0]?.sample.path.hits);
    for (const { sample } of extras) sample.forced = true;
  }
}
