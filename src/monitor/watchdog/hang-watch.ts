import type { Finding } from '../../model/finding.ts';
import { formatMs } from '../../model/format.ts';
import { now } from '../clock.ts';
import type { Sample } from '../diagnose/profile.ts';
import type { CallSite, Stall } from '../messages.ts';
import { SPARSE_MS } from '../sampling.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import { Episode } from './episode.ts';
import { StallSampler } from './stall-sampler.ts';
import { stallSoFar } from './stuck.ts';
import type { ThreadProfiler } from './thread-profiler.ts';

const STUCK_AFTER_MS = 500;
const UNANSWERED_MS = 400;
/** With no sample by now, a hang is reported all the same. */
const UNSAMPLED_MS = 2500;
const HANGS_KEPT = 8;
const IN_NATIVE_CALL = 'the thread is inside a native call, which cannot be seen until it returns';

export class Hang extends Episode {
  sampler: StallSampler | undefined;
  isAnnounced = false;

  /** Adds to a finding that only the start of its stall was sampled, if that is so. */
  annotate(finding: Finding): Finding {
    const droppedAt = this.sampler?.droppedAt;
    if (!droppedAt) return finding;
    const note = `Only the first ${formatMs(droppedAt - this.since)} were sampled, to bound the profile's memory.`;
    return { ...finding, note: [finding.note, note].filter(Boolean).join(' ') };
  }
}

type Reporter = {
  origins: readonly CallSite[][];
  /** `samples` is a reason where there are none, and undefined where nothing was sampled. */
  explain(stall: Stall, samples: Sample[] | string | undefined): Finding[];
  report(finding: Finding): void;
};

/** Notices a stall while it is going on, has it sampled, and reports it at growing intervals if it lasts. */
export class HangWatch {
  readonly #state: SharedState;
  readonly #reporter: Reporter;
  /** The latest last. The thread's word that one has ended can arrive after the next has begun. */
  #hangs: Hang[] = [];

  constructor(state: SharedState, reporter: Reporter) {
    this.#state = state;
    this.#reporter = reporter;
  }

  tick(profiler: ThreadProfiler | undefined): void {
    const state = this.#state;
    const since = state.get(SLOT.lastBeatAt);
    const lateMs = state.lateMs(now());
    const thresholdMs = state.get(SLOT.thresholdMs);
    if (lateMs < Math.min(thresholdMs, STUCK_AFTER_MS) / 3) return;
    let hang = this.#hangs.at(-1);
    if (hang?.since !== since) {
      hang = new Hang(since, Math.max(STUCK_AFTER_MS, thresholdMs));
      hang.sampler = profiler && new StallSampler(state, profiler, since);
      this.#hangs = [...this.#hangs.slice(-HANGS_KEPT), hang];
    }
    const samples = hang.sampler?.samples.length ? hang.sampler.samples : undefined;
    const isInNativeCall = now() - (profiler?.waitingSince ?? now()) > UNANSWERED_MS;
    const canSay = samples || isInNativeCall || !profiler || lateMs > UNSAMPLED_MS;
    if (canSay && hang.takeTurnToReport(lateMs))
      this.#report(hang, samples ?? (isInNativeCall ? IN_NATIVE_CALL : undefined));
  }

  /** What the watchdog saw of a stall that has now ended, if it noticed it. */
  take({ from }: Stall): Hang | undefined {
    const hang = this.#hangs.find(({ since }) => since === from);
    this.#hangs = this.#hangs.filter(({ since }) => since > from);
    return hang;
  }

  /** With few timed samples, a short stall is seen only if the watchdog looks more often than it ticks. */
  get needsCloseWatch(): boolean {
    return this.#state.get(SLOT.samplingMs) === SPARSE_MS;
  }

  #report(hang: Hang, samples: Sample[] | string | undefined): void {
    const stall = stallSoFar(this.#state, now(), this.#reporter.origins);
    if (stall.from !== hang.since) return;
    const [finding] = this.#reporter.explain(stall, samples);
    // A process that was suspended has already come back, and its host is about to say so.
    if (!finding || finding.kind === 'paused') return;
    hang.isAnnounced = true;
    this.#reporter.report({ ...hang.annotate(finding), id: hang.id, ongoing: true });
  }
}
