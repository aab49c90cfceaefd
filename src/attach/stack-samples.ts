import { groupsOf } from '../monitor/diagnose/diagnosis.ts';
import type { CallPath, Sample } from '../monitor/diagnose/profile.ts';
import type { CallSite } from '../monitor/messages.ts';
import type { Frame } from '../source/function-source.ts';
import { pathOf } from '../source/source-map.ts';
import type { StackSample } from './agent.ts';

/** A function that is on every stack of a stall, but in fewer of its samples than this, was hidden from the profiler. */
const HIDDEN_BELOW_SHARE = 0.2;
/** With this many stacks, it is hidden even if it shows for a while, as it does after V8 has discarded its code. */
const CONVINCING_STACKS = 4;
const PARTLY_HIDDEN_BELOW_SHARE = 0.8;

/** A stack and a profile give a function different columns, and one may qualify its name. */
const keyOf = ({ url, line, name }: Frame) => `${pathOf(url)}:${line}:${name.split('.').at(-1)}`;

const functionsOn = ({ sites }: StackSample) => new Set(sites.map(({ frame }) => keyOf(frame)));

function pathOfStack({ sites }: StackSample): CallPath {
  return {
    frames: sites.map(({ frame }) => frame).reverse(),
    lines: sites.map(({ line }) => line).reverse(),
    hits: 1,
    lineTicks: sites.slice(0, 1).map(({ line }) => ({ line, ticks: 1 })),
  };
}

/** A stack that came late shows where a native call returned to, so the rules work out that call from the source. */
function asForcedSample({ at, path, waitedMs = 0 }: StackSample & { path: CallPath }): Sample {
  return { at, path, state: 'code', forced: true, waitedMs };
}

/** A profile has no line for a call. Where every stack shows one function calling another from one line, that is it. */
function withCallLines(samples: Sample[], stacks: StackSample[]): Sample[] {
  const lines = new Map<string, number>();
  for (const { sites } of stacks) {
    for (const [depth, { frame, line }] of sites.slice(1).entries()) {
      const call = `${keyOf(frame)} ${keyOf((sites[depth] as CallSite).frame)}`;
      lines.set(call, (lines.get(call) ?? line) === line ? line : 0);
    }
  }
  const paths = new Map<CallPath, CallPath>();
  for (const { path } of samples) {
    const keys = path.frames.map(keyOf);
    if (!paths.has(path))
      paths.set(path, { lines: keys.map((key, at) => lines.get(`${key} ${keys[at + 1]}`) ?? 0), ...path });
  }
  return samples.map((sample) => ({ ...sample, path: paths.get(sample.path) ?? sample.path }));
}

/**
 * The same repair over a whole watch, for the busiest lines: a function that stacks keep landing in, and samples hardly
 * ever, gets the samples that stop at its caller.
 */
export function withHiddenFunctions(samples: Sample[], stacks: StackSample[]): Sample[] {
  const pathKey = (frames: Frame[]) => frames.map(keyOf).join();
  const keys = new Map([...new Set(samples.map(({ path }) => path))].map((path) => [path, pathKey(path.frames)]));
  const replacements = new Map<string, CallPath>();
  const paths = stacks.filter(({ sites }) => sites.length > 1).map(pathOfStack);
  for (const group of groupsOf(paths, ({ frames }) => pathKey(frames))) {
    const path = group[0] as CallPath;
    const [own, callers] = [pathKey(path.frames), pathKey(path.frames.slice(0, -1))];
    const count = (key: string) => samples.filter((sample) => keys.get(sample.path) === key).length;
    if (group.length < CONVINCING_STACKS || replacements.has(callers)) continue;
    if (count(own) < count(callers) * HIDDEN_BELOW_SHARE) replacements.set(callers, path);
  }
  return samples.map((sample) => ({ ...sample, path: replacements.get(keys.get(sample.path) ?? '') ?? sample.path }));
}

/**
 * A profiler that starts late does not know the code that V8 has already compiled for a running loop, and gives its
 * time to the caller. Stacks do show that code, so they stand in for the samples that it is missing from.
 */
export class StackSamples {
  readonly #hidden = new Set<string>();

  /** `stacks` and `samples` are those of one stall. */
  learn(stacks: StackSample[], samples: Sample[]): void {
    const [first, ...others] = stacks.map(functionsOn);
    if (!first || others.length === 0) return;
    const code = samples.filter(({ state }) => state === 'code');
    const sampled = code.map(({ path }) => new Set(path.frames.map(keyOf)));
    for (const key of first) {
      if (key.startsWith('node:') || !others.every((functions) => functions.has(key))) continue;
      const seen = sampled.filter((functions) => functions.has(key)).length;
      const limit = stacks.length >= CONVINCING_STACKS ? PARTLY_HIDDEN_BELOW_SHARE : HIDDEN_BELOW_SHARE;
      if (seen <= code.length * limit) this.#hidden.add(key);
    }
  }

  repair(stacks: StackSample[], samples: Sample[]): Sample[] {
    const showsHidden = (stack: StackSample) => [...functionsOn(stack)].some((key) => this.#hidden.has(key));
    const witnesses = samples.length === 0 ? stacks : stacks.filter(showsHidden);
    const paths = witnesses
      .filter(({ sites }) => sites.length > 0)
      .map((stack) => ({ ...stack, path: pathOfStack(stack) }));
    if (samples.length === 0) return paths.map(asForcedSample);
    if (paths.length === 0) return withCallLines(samples, stacks);
    const [from, to] = [paths[0]?.at ?? 0, paths.at(-1)?.at ?? 0];
    // Where other stacks show other code, the stall had more than one part, and the rest keeps its samples.
    const before = stacks.findLast(({ at }) => at < from)?.at ?? Number.NEGATIVE_INFINITY;
    const after = stacks.find(({ at, sites }) => at > to && sites.length > 0)?.at ?? Number.POSITIVE_INFINITY;
    const onStacks = new Set(witnesses.flatMap((stack) => [...functionsOn(stack)]));
    const isExplained = (frame: Frame) =>
      frame.url === '' || frame.url.startsWith('node:') || onStacks.has(keyOf(frame));
    return samples.map((sample, index) => {
      // A sample that shows some other function of the application's is not one that lost its frames.
      if (!sample.path.frames.every(isExplained)) return sample;
      const isInside = sample.at > (before + from) / 2 && sample.at < (to + after) / 2;
      const path = paths[Math.floor((index * paths.length) / samples.length)]?.path;
      return path && isInside && sample.state !== 'gc' && sample.state !== 'idle'
        ? { ...sample, state: 'code', path }
        : sample;
    });
  }
}
