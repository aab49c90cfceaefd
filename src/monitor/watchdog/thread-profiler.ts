import type { Profiler } from 'node:inspector';
import { setTimeout as sleep } from 'node:timers/promises';
import { packageOf } from '../../model/format.ts';
import type { Frame } from '../../source/function-source.ts';
import { importProfile, type Profile } from '../diagnose/profile.ts';
import { type Interval, PROFILE_TITLE } from '../messages.ts';
import type { ProfilerLine } from './inspector.ts';

/** Where V8's clock is not ours, as after a Mac has slept, they differ by more than this. */
const CLOCK_SKEW_MS = 250;

const isOwn = ({ url }: Frame) =>
  /\/dist\/(?:run-preload|register)\.cjs$/.test(url) || (packageOf(url) === 'loopscope' && url.endsWith('/index.cjs'));

/** Receives one thread's profiles, and takes extra looks at it while it is stalled. */
export class ThreadProfiler {
  readonly #line: ProfilerLine;
  #offsetMs = 0;
  #looking: Promise<unknown> | null = null;

  /** A profile is imported only if `read` is called. */
  constructor(line: ProfilerLine, onProfile: (period: Interval, read: () => Profile) => void) {
    this.#line = line;
    line.onProfile = ({ title, profile }) => {
      if (!title?.startsWith(PROFILE_TITLE)) return;
      const skewMs = Number(title.slice(PROFILE_TITLE.length)) - profile.startTime / 1000;
      this.#offsetMs = Math.abs(skewMs) > CLOCK_SKEW_MS && process.platform !== 'linux' ? skewMs : 0;
      const period = { from: profile.startTime / 1000 + this.#offsetMs, to: profile.endTime / 1000 + this.#offsetMs };
      let imported: Profile | undefined;
      onProfile(period, () => (imported ??= this.#import(profile)));
    };
  }

  async enable(samplingMs: number): Promise<void> {
    void this.#line.post('Profiler.enable');
    await this.#line.post('Profiler.setSamplingInterval', { interval: samplingMs * 1000 });
  }

  /** Starting a profile adds the current stack to the open ones: a sample of code even when collections fill the rest. */
  forceSample(): void {
    if (!this.#looking) void this.#look(0);
  }

  /** Samples a thread whose own profile cannot end, because it is stuck. */
  async peek(ms: number): Promise<Profile | null> {
    await this.#looking;
    const raw = await this.#look(ms);
    return raw ? this.#import(raw) : null;
  }

  #look(ms: number): Promise<Profiler.Profile | undefined> {
    const look = async () => {
      const started = this.#line.post('Profiler.start');
      if (ms > 0) await started.then(() => sleep(ms));
      const { profile } = ((await this.#line.post('Profiler.stop')) ?? {}) as Partial<Profiler.StopReturnType>;
      this.#looking = null;
      return profile;
    };
    const looking = look();
    this.#looking = looking;
    return looking;
  }

  #import(raw: Profiler.Profile): Profile {
    return importProfile(raw, this.#offsetMs, isOwn);
  }
}
