import type { Place } from '../../model/finding.ts';
import type { CallingPlace } from '../../model/routes.ts';
import type { Scripts } from '../../source/scripts.ts';
import { askerOf } from '../diagnose/asker.ts';
import { blameFor, placeOf } from '../diagnose/culprit.ts';
import { isApplication, locate } from '../diagnose/samples.ts';
import type { CallPath, Profile, Sample } from '../diagnose/profile.ts';
import type { CallSite, Interval } from '../messages.ts';
import type { Timeline } from './timeline.ts';

/** Time by line. Null stands for no line of the application. */
export type LineShares = Map<CallingPlace | null, number>;

/** Names the application's line for origins, and for stretches of the loop's time. It lasts for one record. */
export class Lines {
  readonly #scripts: Scripts;
  readonly #timeline: Timeline;
  readonly #origins: readonly CallSite[][];
  readonly #samples: Sample[];
  readonly #samplingMs: number;
  readonly #ofPath = new Map<CallPath, CallingPlace | null>();
  readonly #ofOrigin = new Map<number, CallingPlace | null>();
  readonly #places = new Map<string, CallingPlace>();

  constructor(
    scripts: Scripts,
    timeline: Timeline,
    origins: readonly CallSite[][],
    profiles: Profile[],
    samplingMs: number,
  ) {
    this.#scripts = scripts;
    this.#timeline = timeline;
    this.#origins = origins;
    this.#samplingMs = samplingMs;
    this.#samples = profiles
      .flatMap(({ samples }) => samples.filter(({ state, forced }) => state === 'code' && !forced))
      .sort((a, b) => a.at - b.at);
  }

  ofOrigin(id: number): CallingPlace | null {
    let place = this.#ofOrigin.get(id);
    if (place === undefined) {
      const stack = this.#origins[id - 1];
      place = stack ? this.#find(stack) : null;
      this.#ofOrigin.set(id, place);
    }
    return place;
  }

  /**
   * Adds to `shares` what the samples of `whole` say of `ms` that were cut from it. A stretch shorter than the
   * sampler's period is seldom hit, so when it is, it stands for those that were missed.
   */
  addShares(shares: LineShares, whole: Interval, ms: number): void {
    const samples = this.#samplesIn(whole);
    const weight = (ms * Math.max(1, this.#samplingMs / Math.max(0.05, whole.to - whole.from))) / samples.length;
    for (const sample of samples) {
      const line = this.#ofSample(sample);
      shares.set(line, (shares.get(line) ?? 0) + weight);
    }
  }

  /** The line with at least half of the samples, if one has. */
  mainLine(whole: Interval): Place | null {
    const lines = this.#samplesIn(whole).map((sample) => this.#ofSample(sample));
    return (
      [...new Set(lines)].find((line) => lines.filter((other) => other === line).length * 2 >= lines.length) ?? null
    );
  }

  #samplesIn({ from, to }: Interval): Sample[] {
    const samples = this.#samples;
    let [low, high] = [0, samples.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((samples[middle] as Sample).at < from) low = middle + 1;
      else high = middle;
    }
    while (high < samples.length && (samples[high] as Sample).at <= to) high++;
    return samples.slice(low, high);
  }

  /** With none of the application on the stack, it is the line that asked for the work. */
  #ofSample(sample: Sample): CallingPlace | null {
    let place = this.#ofPath.get(sample.path);
    if (place === undefined) {
      place = this.#onStack(this.#samples.filter(({ path }) => path === sample.path));
      this.#ofPath.set(sample.path, place);
    }
    if (place) return place;
    const index = this.#timeline.search(sample.at);
    const segment = index < this.#timeline.count ? this.#timeline.at(index) : null;
    return segment && segment.from <= sample.at ? this.ofOrigin(segment.origin) : null;
  }

  #onStack(alike: Sample[]): CallingPlace | null {
    const blame = blameFor(locate(alike, this.#scripts));
    const step = blame?.steps.findLast(({ source }) => isApplication(source));
    if (!blame || !step) return null;
    const call = step === blame.steps.at(-1) ? blame.native : null;
    return this.#shared({ ...placeOf(step), ...(call && { call }) });
  }

  #find(stack: CallSite[]): CallingPlace | null {
    const asker = askerOf(stack, this.#scripts);
    return asker && this.#shared({ ...asker.place, ...(asker.call && { call: asker.call }) });
  }

  /** One object for each call, so that maps can go by identity. */
  #shared(place: CallingPlace): CallingPlace {
    const key = `${place.file}:${place.line} ${place.call}`;
    if (!this.#places.has(key)) this.#places.set(key, place);
    return this.#places.get(key) as CallingPlace;
  }
}
