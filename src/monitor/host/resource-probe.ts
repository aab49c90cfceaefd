import fs from 'node:fs';
import v8 from 'node:v8';
import { resourceLimits } from 'node:worker_threads';
import { SLOT } from '../shared-state.ts';
import type { ProbeType } from './probe.ts';
import { NODE_FLAGS } from './process-info.ts';

// Captured at load, so that a test's spies on `fs` do not hear the monitor.
const { closeSync, openSync, readSync } = fs;
const HEAP_MS = 1000;
const TREND_STEP_MS = 5000;
const TREND_STEPS = 24;

/** Gives each stall the thread's own CPU time, and its time in the queue for a core. Only Linux tells. */
export const threadTimeProbe: ProbeType = {
  name: 'thread-time',
  start() {
    // Node would print a warning for each read.
    if (NODE_FLAGS.includes('--trace-sync-io')) return {};
    const buffer = Buffer.alloc(64);
    let descriptor: number | null = null;
    let length = 0;
    const read = () => {
      try {
        length = descriptor === null ? 0 : readSync(descriptor, buffer, 0, buffer.length, 0);
      } catch {
        // The host has closed it, and the number is no longer ours.
        [descriptor, length] = [null, 0];
      }
    };
    const parse = () => /^(\d+) (\d+) \d+\n$/.exec(buffer.toString('latin1', 0, length));
    try {
      descriptor = openSync('/proc/thread-self/schedstat', 'r');
    } catch {
      return {};
    }
    read();
    return {
      onBeat: read,
      onStall(stall) {
        const before = parse();
        read();
        const after = parse();
        if (!before || !after) return;
        const spentMs = (field: number) => Math.min(stall.ms, (Number(after[field]) - Number(before[field])) / 1e6);
        stall.threadTime = { cpuMs: spentMs(1), runQueueMs: spentMs(2) };
      },
      stop() {
        read();
        if (descriptor !== null && parse()) closeSync(descriptor);
      },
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
