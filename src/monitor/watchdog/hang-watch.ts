import { setTimeout as sleep } from 'node:timers/promises';
import type { Finding } from '../../model/finding.ts';
import { now } from '../clock.ts';
import type { Sample } from '../diagnose/profile.ts';
import type { Stall } from '../messages.ts';
import { type SharedState, SLOT } from '../shared-state.ts';
import { warnOfFault } from '../warn.ts';
import { Episode } from './episode.ts';
import { stallSoFar } from './stuck.ts';
import type { ThreadProfiler } from './thread-profiler.ts';

const STUCK_AFTER_MS = 500;
const PEEK_MS = 200;
const FORCED_SAMPLES = 8;
const IN_NATIVE_CALL = 'the thread is inside a native call, which cannot be seen until it returns';

class Hang extends Episode {
  forcedSamples = 0;
  peeking = false;
}

type Reporter = {
  /** `samples` is a reason where there are none, and undefined where there is no profiler. */
  explain(stall: Stall, samples: Sample[] | string | undefined): Finding[];
  report(finding: Finding): void;
};

/** Reports one thread's stall while it is still going on, at growing intervals. */
export class HangWatch {
  readonly #state: SharedState;
  readonly #reporter: Reporter;
  /** The ids of ongoing findings, by when their stall began. */
  readonly #announced = new Map<number, string>();
  #hang: Hang | undefined;

  constructor(state: SharedState, reporter: Reporter) {
    this.#state = state;
    this.#reporter = reporter;
  }

  tick(lateMs: number, profiler: ThreadProfiler | undefined): void {
    const thresholdMs = this.#state.get(SLOT.thresholdMs);
    if (lateMs < Math.min(thresholdMs, STUCK_AFTER_MS) / 2) return;
    const since = this.#state.get(SLOT.lastBeatAt);
    if (this.#hang?.since !== since) this.#hang = new Hang(since, Math.max(STUCK_AFTER_MS, thresholdMs));
    const hang = this.#hang;
    if (hang.forcedSamples++ < FORCED_SAMPLES) profiler?.forceSample();
    if (hang.peeking || !hang.takeTurnToReport(lateMs)) return;
    hang.peeking = true;
    this.#report(hang, profiler)
      .catch(warnOfFault)
      .finally(() => (hang.peeking = false));
  }

  /** The id under which a stall that has now ended was announced, if it was. */
  takeId({ from }: Stall): string | undefined {
    const id = this.#announced.get(from);
    this.#announced.delete(from);
    return id;
  }

  async #report(hang: Hang, profiler: ThreadProfiler | undefined): Promise<void> {
    const profile = await Promise.race([profiler?.peek(PEEK_MS), sleep(PEEK_MS * 2)]);
    if (this.#state.get(SLOT.lastBeatAt) !== hang.since) return;
    const samples = profiler && (profile?.samples.filter(({ forced }) => !forced) ?? IN_NATIVE_CALL);
    const [finding] = this.#reporter.explain(stallSoFar(this.#state, now()), samples);
    // A process that was suspended has already come back, and its host is about to say so.
    if (!finding || finding.kind === 'paused') return;
    this.#announced.set(hang.since, hang.id);
    this.#reporter.report({ ...finding, id: hang.id, ongoing: true });
  }
}
