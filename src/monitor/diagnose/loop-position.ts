import type { Phase, Queue } from '../../model/finding.ts';
import type { Frame } from '../../source/frames.ts';
import { largestGroup } from './diagnosis.ts';
import type { Located } from './samples.ts';

/** V8 keeps the innermost 255 frames, so a deeper stack has lost its root. */
const TRUNCATED_DEPTH = 250;
const CLOSE_CALLBACKS = /^node:net#$|^node:internal\/worker\/io#onclose$|^node:(?:_tls_wrap|internal\/tls\/wrap)#done$/;

export type LoopPosition = { phase: Phase | null; queue: Queue | null; inLoader: boolean };

const isInNode = (frame: Frame) => frame.url.startsWith('node:');

/** Reads the phase and queue from the outermost frames. A drain after a native callback has none that name its phase. */
function positionOf({ path: { frames }, sources }: Located): LoopPosition {
  const [root] = frames;
  if (!root || frames.length >= TRUNCATED_DEPTH) return { phase: null, queue: null, inLoader: false };
  const has = (name: string) => frames.some((frame) => frame.name === name && (frame.url === '' || isInNode(frame)));
  const isMainScript = sources[0]?.role === 'loader' || root.url.startsWith('node:internal/main/');
  // From Node 22 a module can be evaluated from inside a drain, so the loader is not always the root.
  const firstWritten = frames.findIndex((frame) => frame.url !== '' && !isInNode(frame));
  const inLoader =
    sources.slice(0, firstWritten < 0 ? undefined : firstWritten).some(({ role }) => role === 'loader') || isMainScript;
  const isCalledByLoop = isInNode(root) && root.name !== 'processTicksAndRejections' && !isResumedInNode(root);
  const isMicrotask = has('runMicrotasks') || (!isCalledByLoop && root.name !== 'processTicksAndRejections');
  const queue = isMicrotask ? 'microtask' : has('processTicksAndRejections') ? 'nextTick' : null;
  return { phase: isCalledByLoop && !isMainScript ? phaseCalling(root) : null, queue, inLoader };
}

/** Node's own promise-based code, which runs from the microtask queue. */
const isResumedInNode = ({ url, name }: Frame) =>
  /^node:internal\/(?:process\/task_queues|modules\/|.*promises|webstreams|deps\/|test_runner|per_context\/primordials|streams\/(?:from|pipeline|operators))|^node:async_hooks/.test(
    url,
  ) && name !== 'runNextTicks';

function phaseCalling({ url, name }: Frame): Phase | null {
  // Node emits 'beforeExit' this way, outside any phase.
  if (url === 'node:events') return null;
  if (name === 'processTimers') return 'timers';
  if (name === 'processImmediate') return 'check';
  return CLOSE_CALLBACKS.test(`${url}#${name}`) ? 'close' : 'poll';
}

/** Where in the loop most of the samples were. */
export function loopPosition(samples: readonly Located[]): LoopPosition {
  const positions = samples.map(positionOf);
  const commonest = <K extends keyof LoopPosition>(key: K) =>
    largestGroup(positions, (position) => position[key])[0]?.[key];
  return {
    phase: commonest('phase') ?? null,
    queue: commonest('queue') ?? null,
    inLoader: commonest('inLoader') ?? false,
  };
}
