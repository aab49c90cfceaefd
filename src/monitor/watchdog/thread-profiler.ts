import type { Profiler } from 'node:inspector';
import { packageOf } from '../../model/format.ts';
import type { Frame } from '../../source/function-source.ts';
import { now } from '../clock.ts';
import { importProfile, type Profile } from '../diagnose/profile.ts';
import type { Interval } from '../messages.ts';
import { PROFILE_TITLE } from '../sampling.ts';
import type { ProfilerLine } from './inspector.ts';

/** Where V8's clock is not ours, as after a Mac has slept, they differ by more than this. */
const CLOCK_SKEW_MS = 250;
/** The longest period that V8 takes. */
const MAX_INTERVAL_US = 2 ** 31 - 1;
/** JavaScript reaches a safe point within microseconds. A longer wait means a native call. */
const SLOW_ANSWER_MS = 15;
const SLOW_ANSWERS_KEPT = 100;

const isOwn = ({ url }: Frame) =>
  /\/dist\/(?:run-preload|register)\.cjs$/.test(url) || (packageOf(url) === 'loopscope' && url.endsWith('/index.cjs'));

const openedAt = (title: string) => Number(title.slice(PROFILE_TITLE.length));

/** A profile is imported only if `read` is called. */
export type EndedProfile = { period: Interval; newestScriptId: number; read: () => Profile };

/** Receives one thread's profiles, and takes profiles of its own while that thread is stalled. */
export class ThreadProfiler {
  /** When the thread was sent a command that it has not answered yet. */
  waitingSince: number | null = null;
  readonly #line: ProfilerLine;
  /** The titles of the thread's own open profiles, oldest first. */
  #open: string[] = [];
  #slowAnswers: Interval[] = [];
  #offsetMs = 0;
  /** The inspector allows one profile of its own at a time, and no new period during it. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(line: ProfilerLine, onProfile: (ended: EndedProfile) => void) {
    this.#line = line;
    line.onProfileStart = (title) => title?.startsWith(PROFILE_TITLE) && this.#open.push(title);
    line.onProfile = ({ title = '', profile }) => {
      const index = this.#open.indexOf(title);
      if (index >= 0) this.#open.splice(index, 1);
      // An older profile that is still open holds all of this one's samples.
      if (index !== 0) return;
      const skewMs = openedAt(title) - profile.startTime / 1000;
      this.#offsetMs = Math.abs(skewMs) > CLOCK_SKEW_MS && process.platform !== 'linux' ? skewMs : 0;
      const [successor] = this.#open;
      const to = successor ? openedAt(successor) : profile.endTime / 1000 + this.#offsetMs;
      let imported: Profile | undefined;
      onProfile({
        period: { from: profile.startTime / 1000 + this.#offsetMs, to },
        newestScriptId: profile.nodes.reduce((newest, node) => Math.max(newest, Number(node.callFrame.scriptId)), 0),
        read: () => (imported ??= this.#import(profile, to)),
      });
    };
  }

  /** Sets the period, and discards the profiles that the thread has open. */
  reset(samplingMs: number): Promise<unknown> {
    return this.#inTurn(async () => {
      void this.#line.post('Profiler.disable').then(() => (this.#open = []));
      void this.#line.post('Profiler.enable');
      await this.#line.post('Profiler.setSamplingInterval', { interval: Math.min(MAX_INTERVAL_US, samplingMs * 1000) });
    });
  }

  /**
   * Profiles the thread until `during` ends, or for an instant. Starting a profile adds the current stack to all that
   * are open, without a signal: a forced sample, which has its functions but no line.
   */
  take(during?: () => Promise<unknown>): Promise<(() => Profile) | null> {
    return this.#inTurn(async () => {
      const started = this.#timed(this.#line.post('Profiler.start'), true);
      if (during) await started.then(during);
      const stopped = this.#line.post('Profiler.stop');
      const result = await (during ? this.#timed(stopped, false) : stopped);
      const { profile } = (result ?? {}) as Partial<Profiler.StopReturnType>;
      return profile ? () => this.#import(profile, Number.POSITIVE_INFINITY) : null;
    });
  }

  async #timed(answer: Promise<unknown>, forcesSample: boolean): Promise<unknown> {
    const from = now();
    this.waitingSince = from;
    const result = await answer;
    this.waitingSince = null;
    if (forcesSample && now() - from > SLOW_ANSWER_MS)
      this.#slowAnswers = [...this.#slowAnswers.slice(-SLOW_ANSWERS_KEPT), { from, to: now() }];
    return result;
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  #import(raw: Profiler.Profile, until: number): Profile {
    const profile = importProfile(raw, this.#offsetMs, isOwn);
    const samples = profile.samples.filter(({ at }) => at <= until);
    // The thread may have answered at once while the watchdog was busy, so the wait is the sample's own.
    for (const { from, to } of this.#slowAnswers) {
      const sample = samples.findLast(({ at, forced }) => forced && at > from + SLOW_ANSWER_MS && at <= to);
      if (sample) sample.waitedMs = sample.at - from;
    }
    return { ...profile, to: Math.min(profile.to, until), samples };
  }
}
