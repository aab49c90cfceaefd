import { totalOverlapMs } from '../diagnose/diagnosis.ts';
import { diagnosePool } from '../diagnose/pool.ts';
import { type Interval, POOL_JOBS, type PoolAnswer, WATCH_POOL } from '../messages.ts';
import { toFinding } from '../output/records.ts';
import { SLOT } from '../shared-state.ts';
import { STATS_WINDOW_MS } from '../stats.ts';
import { warnOfFault } from '../warn.ts';
import { Episode } from './episode.ts';
import { PoolProbe } from './pool-probe.ts';
import type { Service, WatchdogContext } from './service.ts';
import type { WatchedThread } from './watched-thread.ts';

const IDLE_CPU_SHARE = 0.1;
const STUCK_AFTER_MS = 1000;
const UNSURE_WAIT_MS = 5;
const SURE_TICKS = 5;
const ANSWER_TIMEOUT_MS = 1000;

class Saturation extends Episode {
  isAnnounced = false;
  /** What each thread last said, for when it is too busy to say it again. */
  readonly answers = new Map<WatchedThread, PoolAnswer>();
}

/** Reports a full thread pool, and keeps each thread's figure for pool wait current. */
export class PoolWatch implements Service {
  readonly #context: WatchdogContext;
  readonly #probe: PoolProbe;
  /** Each is longer than all that follow it, so the first is the longest in the window. */
  #longestWaits: { at: number; ms: number }[] = [];
  #latest: Saturation | undefined;
  #work: Promise<void> = Promise.resolve();

  constructor(context: WatchdogContext) {
    this.#context = context;
    this.#probe = new PoolProbe(context.owner.state, context.poolSizeSetting, (wait) => this.#waited(wait));
  }

  onTick(at: number): void {
    const { state } = this.#context.owner;
    const { clock, settings } = this.#context;
    this.#probe.tick(at, !settings.underRun && clock.lastCpuShare < IDLE_CPU_SHARE);
    const since = this.#probe.waitingSince;
    const waitingMs = since === null ? -1 : this.#unfrozenMs({ from: since, to: at });
    while (at - (this.#longestWaits[0]?.at ?? at) > STATS_WINDOW_MS) this.#longestWaits.shift();
    const longestMs = Math.max(waitingMs, this.#longestWaits[0]?.ms ?? (this.#probe.isUnused ? 0 : -1));
    for (const thread of this.#context.threads.values()) thread.state.slots[SLOT.poolWaitMs] = longestMs;
    if (since === null || waitingMs < state.get(SLOT.thresholdMs)) return;

    this.#context.owner.windows.addPoolWait(waitingMs);
    const saturation = this.#saturationSince(since);
    if (!saturation.takeTurnToReport(waitingMs)) return;
    saturation.isAnnounced = true;
    this.#report({ from: since, to: at }, true);
  }

  /** `isFinal` also reports a wait that the end of the process cuts short. */
  async onFlush(thread: WatchedThread, isFinal: boolean): Promise<void> {
    if (thread !== this.#context.owner) return;
    if (isFinal) this.#probe.stop();
    await this.#work;
  }

  #saturationSince(since: number): Saturation {
    if (this.#latest?.since !== since) {
      this.#latest = new Saturation(since, STUCK_AFTER_MS);
      for (const thread of this.#context.threads.values()) thread.port.send(WATCH_POOL, undefined);
    }
    return this.#latest;
  }

  #unfrozenMs(wait: Interval): number {
    const ms = wait.to - wait.from;
    // Once the watchdog has seen the job waiting tick after tick, its own wait for a core excuses nothing.
    const isSure = this.#context.clock.ticksIn(wait) >= SURE_TICKS;
    return ms < UNSURE_WAIT_MS
      ? Math.max(0, ms)
      : ms -
          totalOverlapMs(
            wait,
            this.#context.clock.freezes.filter(({ cause }) => cause === 'suspended' || (cause === 'queued' && !isSure)),
          );
  }

  #waited(wait: Interval): void {
    // The pool made it wait only for as long as this thread was free to hear the answer, as its ticks show.
    const ticks = wait.to - wait.from < UNSURE_WAIT_MS ? 0 : this.#context.clock.ticksIn(wait);
    const ms = Math.min(
      this.#unfrozenMs(wait),
      ticks > 1 ? Number.POSITIVE_INFINITY : Math.max(ticks * this.#context.clock.tickMs, UNSURE_WAIT_MS),
    );
    this.#longestWaits = [...this.#longestWaits.filter((other) => other.ms > ms), { at: wait.to, ms }];
    this.#context.owner.windows.addPoolWait(ms);
    const wasAnnounced = this.#latest?.since === wait.from && this.#latest.isAnnounced;
    if (wasAnnounced || (ticks > 1 && ms >= this.#context.owner.state.get(SLOT.thresholdMs))) this.#report(wait, false);
  }

  #report(wait: Interval, ongoing: boolean): void {
    const saturation = this.#saturationSince(wait.from);
    this.#work = this.#work.then(() => this.#explain(wait, saturation, ongoing)).catch(warnOfFault);
  }

  async #explain(wait: Interval, { id, answers: known }: Saturation, ongoing: boolean): Promise<void> {
    const { clock, scripts } = this.#context;
    const { launcher } = this.#context.process;
    const waitedMs = this.#unfrozenMs(wait);
    const threads = [...this.#context.threads.values()];
    const answers = await Promise.all(
      threads.map(async (thread) => {
        const answer = await thread.port.ask(POOL_JOBS, wait, ANSWER_TIMEOUT_MS);
        if (answer) known.set(thread, answer);
        return known.get(thread);
      }),
    );
    const watched = answers.filter((answer) => (answer?.watchedSince ?? wait.to) < wait.from);
    const framesOf = (index: number) =>
      answers[index]?.jobs.flatMap(({ stack }) => stack.map(({ frame }) => frame)) ?? [];
    await Promise.all(threads.map((thread, index) => thread.prepareSources(framesOf(index), ANSWER_TIMEOUT_MS)));
    const { diagnosis, job } = diagnosePool(wait, {
      jobs: watched.length > 0 ? watched.flatMap((answer) => answer?.jobs ?? []) : null,
      threads: answers[0] ? this.#probe.threads(answers[0].sizeSetting) : null,
      cores: clock.limit.cores,
      cpuMs: clock.cpuMsIn(wait),
      scripts,
    });
    const thread = threads[answers.findIndex((answer) => job && answer?.jobs.includes(job))] ?? this.#context.owner;
    this.#context.report(
      toFinding({ ...diagnosis, durationMs: waitedMs }, { threadId: thread.threadId, launcher, id, ongoing }),
      thread,
    );
  }
}
