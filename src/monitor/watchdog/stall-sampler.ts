import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../clock.ts';
import type { Sample } from '../diagnose/profile.ts';
import { deliveryMs, RUN_MS } from '../sampling.ts';
import { FLAG, type SharedState, SLOT } from '../shared-state.ts';
import { warnOfFault } from '../warn.ts';
import type { ThreadProfiler } from './thread-profiler.ts';

const FORCED_SAMPLE_MS = 10;
/** From here the watchdog takes profiles of its own, so that it can report a stall that does not end. */
const OWN_PROFILES_FROM_MS = 350;
const SHORTEST_PROFILE_MS = 150;
const LONGEST_PROFILE_MS = 2000;
const SAMPLES_KEPT = 100;
/** A stuck thread cannot end its profile, which grows with every sample and every new stack. Past these it is dropped. */
const MAX_PROFILE_NODES = { production: 3000, run: 30_000 };
const MAX_PROFILE_SAMPLES = 20_000;

/** Counts the nodes that a call tree of these stacks would have. */
class CallTreeSize {
  readonly #nodes = new Map<string, number>();
  samples = 0;

  get nodes(): number {
    return this.#nodes.size;
  }

  add({ path }: Sample): void {
    this.samples++;
    let parent = -1;
    for (const { name, line, column } of path.frames) {
      const key = `${parent} ${name} ${line} ${column}`;
      parent = this.#nodes.get(key) ?? this.#nodes.size;
      this.#nodes.set(key, parent);
    }
  }
}

/** Samples one thread during one stall, from the watchdog. */
export class StallSampler {
  /** Those of the watchdog's own profiles, in order, thinned out as the stall goes on. */
  samples: Sample[] = [];
  /** When sampling stopped, as the thread's own profile had grown too large. */
  droppedAt: number | null = null;
  readonly #state: SharedState;
  readonly #profiler: ThreadProfiler;
  readonly #since: number;

  constructor(state: SharedState, profiler: ThreadProfiler, since: number) {
    this.#state = state;
    this.#profiler = profiler;
    this.#since = since;
    // The thread waits for this before it stops its sampler: only the last profile to end gets the last samples.
    Atomics.add(state.flags, FLAG.stallSamplers, 1);
    void this.#sample()
      .catch(warnOfFault)
      .finally(() => Atomics.sub(state.flags, FLAG.stallSamplers, 1));
  }

  get #isOver(): boolean {
    return this.#state.get(SLOT.lastBeatAt) !== this.#since || this.#state.get(SLOT.inOwnWork) === 1;
  }

  get #lateMs(): number {
    return this.#state.lateMs(now());
  }

  async #sample(): Promise<void> {
    while (!this.#isOver && this.#lateMs < OWN_PROFILES_FROM_MS) {
      await this.#profiler.take();
      await this.#sleep(Math.max(FORCED_SAMPLE_MS, this.#lateMs / 10));
    }
    const samplingMs = this.#state.get(SLOT.samplingMs);
    const size = new CallTreeSize();
    const maxNodes = samplingMs > RUN_MS ? MAX_PROFILE_NODES.production : MAX_PROFILE_NODES.run;
    let seenMs = 0;
    while (!this.#isOver) {
      // Only the thread's profile has seen a long native call at the start, so it stays until that is the lesser part.
      const isTooLarge = size.nodes > maxNodes || size.samples > MAX_PROFILE_SAMPLES;
      if (isTooLarge && seenMs > this.#lateMs / 2) return this.#drop(samplingMs);
      const lengthMs = Math.max(SHORTEST_PROFILE_MS, deliveryMs(samplingMs), Math.min(LONGEST_PROFILE_MS, seenMs / 10));
      const profile = (await this.#profiler.take(() => this.#sleep(lengthMs)))?.();
      if (!profile) return;
      seenMs += profile.to - profile.from;
      if (!isTooLarge) for (const sample of profile.samples) size.add(sample);
      this.samples.push(...profile.samples);
      while (this.samples.length > SAMPLES_KEPT) this.samples = this.samples.filter((_, index) => index % 2 === 0);
    }
  }

  /** A new profile would not help: V8 leaves a loop that is already running out of its map of code. */
  async #drop(samplingMs: number): Promise<void> {
    this.droppedAt = now();
    await this.#profiler.reset(samplingMs);
    Atomics.store(this.#state.flags, FLAG.profilesDropped, 1);
  }

  async #sleep(ms: number): Promise<void> {
    const end = now() + ms;
    for (let left = ms; !this.#isOver && left > 0; left = end - now()) await sleep(Math.min(FORCED_SAMPLE_MS, left));
  }
}
