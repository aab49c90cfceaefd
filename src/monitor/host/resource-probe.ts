import v8 from 'node:v8';
import { resourceLimits } from 'node:worker_threads';
import { SLOT } from '../shared-state.ts';
import { ThreadTimeReader } from '../thread-time.ts';
import type { ProbeType } from './probe.ts';
import { NODE_FLAGS } from './process-info.ts';

const HEAP_MS = 1000;
const TREND_STEP_MS = 5000;
const TREND_STEPS = 24;

/** Gives each stall the thread's own CPU time, and its time in the queue for a core. */
export const threadTimeProbe: ProbeType = {
  name: 'thread-time',
  start() {
    // Node would print a warning for each read.
    if (NODE_FLAGS.includes('--trace-sync-io')) return {};
    const time = new ThreadTimeReader().read();
    return {
      onBeat: () => void time.read(),
      onStall(stall) {
        const [before, after] = [time.latest, time.read().latest];
        if (!before || !after) return;
        const spentMs = (field: keyof typeof after) => Math.min(stall.ms, after[field] - before[field]);
        stall.threadTime = { cpuMs: spentMs('cpuMs'), runQueueMs: spentMs('runQueueMs') };
      },
      stop: () => time.close(),
    };
  },
};

/** V8's own figure includes the young generation, which a leak cannot fill. */
const oldSpaceMb =
  /.*--max[-_]old[-_]space[-_]size[= ](\d+)/.exec(NODE_FLAGS)?.[1] ?? resourceLimits.maxOldGenerationSizeMb;
const oldSpaceLimit = oldSpaceMb ? Number(oldSpaceMb) * 1024 * 1024 : undefined;

/** Keeps the heap's size, limit and trend where the watchdog can read them, also during a hang. */
export const heapProbe: ProbeType = {
  name: 'heap',
  start({ state: { slots } }) {
    /** The least in use during each step, which is near to what survives a collection. */
    const floors: { at: number; bytes: number }[] = [];
    let afterStartUp: { at: number; bytes: number } | undefined;
    let readAt = 0;
    const read = (at: number) => {
      const { used_heap_size: bytes, heap_size_limit } = v8.getHeapStatistics();
      readAt = at + HEAP_MS;
      const last = floors.at(-1);
      if (last && at - last.at < TREND_STEP_MS) last.bytes = Math.min(last.bytes, bytes);
      else if (floors.push({ at, bytes }) > TREND_STEPS) floors.shift();
      if (slots[SLOT.startingUp] === 0) afterStartUp ??= { at, bytes };
      // The first step holds start-up, and the last is not over. A fast leak does not leave time for four.
      const [from, to] = floors.length < 4 ? [afterStartUp, { at, bytes }] : [floors[1], floors.at(-2)];
      slots[SLOT.heapUsedBytes] = bytes;
      slots[SLOT.heapLimitBytes] = oldSpaceLimit ?? heap_size_limit;
      slots[SLOT.heapGrowthBytesPerMin] =
        from && to && to.at - from.at >= HEAP_MS
          ? Math.round(((to.bytes - from.bytes) / (to.at - from.at)) * 60_000)
          : Number.NaN;
    };
    return { onBeat: (at) => at >= readAt && read(at), onStall: (stall) => read(stall.to) };
  },
};
