import type { Profiler } from 'node:inspector';
import type { Frame } from '../../source/function-source.ts';
import type { Interval } from '../messages.ts';

/** One path through the call tree. */
export type CallPath = {
  /** Outermost first. */
  frames: Frame[];
  /** Samples by line over the whole profile. For a native function, these are its caller's lines. */
  lineTicks: Profiler.PositionTickInfo[];
};

export type Sample = {
  at: number;
  state: 'code' | 'gc' | 'idle' | 'runtime';
  path: CallPath;
  /** Taken when the watchdog asked, so only where V8 can stop: never inside a native call. */
  forced: boolean;
};

export type Profile = Interval & { samples: Sample[] };

const STATES: Record<string, Sample['state']> = {
  '(garbage collector)': 'gc',
  '(idle)': 'idle',
  '(program)': 'runtime',
  '(root)': 'runtime',
};
const HOOK_FILES = /^node:internal\/(?:async|promise)_hooks$/;

/** Drops Node's hook plumbing around a callback, and the hooks that it calls. */
function withoutHooks(frames: Frame[], isOwn: (frame: Frame) => boolean): Frame[] {
  const hookAt = frames.findIndex(
    (frame) => isOwn(frame) || (HOOK_FILES.test(frame.url) && frame.name !== 'callbackTrampoline'),
  );
  return frames.slice(0, hookAt < 0 ? undefined : hookAt).filter((frame) => !HOOK_FILES.test(frame.url));
}

type Context = {
  /** Added to V8's clock to give ours. */
  offsetMs: number;
  /** When, on V8's clock in microseconds, the watchdog asked for a sample. */
  forced: readonly Interval[];
  isOwn: (frame: Frame) => boolean;
};

/** Fixes V8's quirks once: lines from 0, microseconds as deltas, samples out of order. */
export function importProfile(raw: Profiler.Profile, { offsetMs, forced, isOwn }: Context): Profile {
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
    const path = { frames: kept, lineTicks: kept.at(-1) === all.at(-1) ? (nodes.get(id)?.positionTicks ?? []) : [] };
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
      forced: forced.some(({ from, to }) => time >= from && time <= to),
    };
  });
  return {
    from: raw.startTime / 1000 + offsetMs,
    to: raw.endTime / 1000 + offsetMs,
    samples: samples.sort((a, b) => a.at - b.at),
  };
}
