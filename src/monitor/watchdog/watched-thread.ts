import { setTimeout as sleep } from 'node:timers/promises';
import type { Finding } from '../../model/finding.ts';
import type { Frame } from '../../source/function-source.ts';
import { now } from '../clock.ts';
import { askingFrames } from '../diagnose/asker.ts';
import { busiestLines } from '../diagnose/busiest.ts';
import { locate } from '../diagnose/culprit.ts';
import { CauseHistory } from '../diagnose/history.ts';
import type { Profile, Sample } from '../diagnose/profile.ts';
import { diagnoseStall } from '../diagnose/stall.ts';
import { isParked, runsTasks } from '../diagnose/task-worker.ts';
import { type Interval, SOURCE_MAPS, STALL, type Stall } from '../messages.ts';
import { toFinding } from '../output/records.ts';
import type { Port } from '../port.ts';
import { type Beat, type SharedState, SLOT } from '../shared-state.ts';
import { warnOfFault } from '../warn.ts';
import { HangWatch } from './hang-watch.ts';
import type { ProfilerLine } from './inspector.ts';
import type { WatchdogContext } from './service.ts';
import { ThreadProfiler } from './thread-profiler.ts';
import { Windows } from './windows.ts';

const PROFILE_TIMEOUT_MS = 1500;
const SOURCE_MAP_TIMEOUT_MS = 5000;
const MAX_BACKLOG = 500;
const BUSY_SHARE = 0.3;

/** Turns one thread's beats, stalls and profiles into findings and windows. */
export class WatchedThread {
  readonly threadId: number;
  readonly state: SharedState;
  readonly port: Port;
  readonly windows: Windows;
  readonly #context: WatchdogContext;
  #profiler: ThreadProfiler | undefined;
  #awaitingProfile: Stall[] = [];
  /** Diagnoses run one at a time, so findings keep their order. */
  #work: Promise<void> = Promise.resolve();
  #backlog = 0;
  #runsTasks = false;
  #beatsSeen = 0;
  #overdueTicks = 0;
  readonly #hangs: HangWatch;
  readonly #history = new CauseHistory();

  constructor(threadId: number, state: SharedState, port: Port, context: WatchdogContext) {
    this.threadId = threadId;
    this.state = state;
    this.port = port;
    this.windows = new Windows(threadId);
    this.#context = context;
    port.on(STALL, (stall) => this.#stalled(stall));
    this.#hangs = new HangWatch(state, {
      explain: (stall, samples) => this.#explain(stall, samples ?? this.#whyNoProfile()),
      report: (finding) => context.report(finding, this),
    });
  }

  async attach(line: ProfilerLine): Promise<void> {
    const profiler = new ThreadProfiler(line, (period, read) => this.#profileEnded(period, read));
    await profiler.enable(this.#context.settings.samplingMs);
    this.#profiler = profiler;
  }

  detach(): void {
    this.#profiler = undefined;
  }

  #stalled(stall: Stall): void {
    if (this.#profiler && this.#awaitingProfile.length < MAX_BACKLOG) this.#awaitingProfile.push(stall);
    else this.#diagnose(stall, this.#whyNoProfile());
  }

  tick(at: number): void {
    this.#readBeats();
    if (this.windows.lengthMs >= (this.#context.windowMs() ?? 0)) this.closeWindow();
    const lateMs = this.state.lateMs(at);
    this.#hangs.tick(lateMs, this.#profiler);
    // The profile ends at a beat, so it is overdue only if beats have come without it.
    const lastBeatAt = this.state.get(SLOT.lastBeatAt);
    if (
      lastBeatAt - (this.#awaitingProfile[0]?.to ?? lastBeatAt) > PROFILE_TIMEOUT_MS &&
      lateMs === 0 &&
      this.#overdueTicks++ > 20
    )
      this.#giveUpOnProfile();
  }

  /** Finishes every diagnosis. The host has just ended a profile, which may still be on its way. */
  async settle(): Promise<void> {
    const deadline = now() + PROFILE_TIMEOUT_MS;
    while (this.#awaitingProfile.length > 0 && this.#profiler && now() < deadline) await sleep(1);
    this.#giveUpOnProfile();
    await this.#work;
    this.#readBeats();
    this.closeWindow();
  }

  closeWindow(): void {
    const window = this.windows.close();
    if (window && !this.#runsTasks) this.#context.record(window);
  }

  /** Gets from the host the source maps that the frames need and only it has. */
  async prepareSources(frames: Iterable<Frame>, timeoutMs = SOURCE_MAP_TIMEOUT_MS): Promise<void> {
    const { scripts } = this.#context;
    const urls = scripts.unverified(frames);
    const maps = urls.size > 0 ? await this.port.ask(SOURCE_MAPS, urls, timeoutMs) : null;
    if (maps) for (const url of urls.keys()) scripts.supply(url, maps[url] ?? null);
  }

  #whyNoProfile(): string {
    return this.#context.settings.noSampler ?? 'no profile covers it';
  }

  #giveUpOnProfile(): void {
    for (const stall of this.#awaitingProfile.splice(0)) this.#diagnose(stall, this.#whyNoProfile());
  }

  #readBeats(): void {
    const count = this.state.beatCount;
    if (count === this.#beatsSeen) return;
    const fresh: Beat[] = [];
    for (const beat of this.state.recentBeats(count)) {
      if (fresh.push(beat) === ((count - this.#beatsSeen) | 0)) break;
    }
    this.#beatsSeen = count;
    for (const beat of fresh.reverse()) {
      if (this.#context.windowMs() !== null) this.windows.addBeat(beat);
      for (const service of this.#context.services) service.onBeat?.(beat, this);
    }
  }

  #profileEnded(period: Interval, read: () => Profile): void {
    this.#overdueTicks = 0;
    this.port.drain();
    const stalls = this.#awaitingProfile.filter((stall) => stall.to <= period.to + 1);
    this.#awaitingProfile = this.#awaitingProfile.slice(stalls.length);
    for (const service of this.#context.services) service.onProfile?.(this, period, read);
    const wantsBusiest = this.#context.windowMs() !== null;
    if (stalls.length === 0 && !wantsBusiest) return;
    const { samples } = read();
    for (const stall of stalls) {
      const isCovered = stall.to > period.from;
      this.#diagnose(
        stall,
        isCovered ? samples.filter(({ at }) => at >= stall.to - stall.ms && at <= stall.to) : this.#whyNoProfile(),
      );
    }
    const isBusy = samples.filter(({ state }) => state === 'code').length > Math.max(5, samples.length * BUSY_SHARE);
    if (wantsBusiest && isBusy && !stalls.some((stall) => stall.beforeLoop)) this.#noteBusiest(samples);
  }

  #noteBusiest(samples: Sample[]): void {
    this.#enqueue(async () => {
      await this.prepareSources(framesOf(samples));
      this.windows.addBusiest(busiestLines(locate(samples, this.#context.scripts), this.#context.settings.samplingMs));
    });
  }

  #diagnose(stall: Stall, samples: Sample[] | string): void {
    const evidence = this.#backlog < MAX_BACKLOG ? samples : 'stalls came faster than they could be explained';
    this.#enqueue(async () => {
      if (typeof evidence !== 'string') await this.prepareSources([...framesOf(evidence), ...askingFrames(stall)]);
      const id = this.#hangs.takeId(stall);
      for (const [index, finding] of this.#explain(stall, evidence).entries()) {
        this.#context.report(index === 0 && id ? { ...finding, id } : finding, this);
      }
    });
  }

  #explain(stall: Stall, samples: Sample[] | string): Finding[] {
    const { clock, scripts, settings } = this.#context;
    const { launcher } = this.#context.process;
    clock.tick();
    const diagnoses = diagnoseStall(stall, {
      samples,
      samplingMs: settings.samplingMs,
      thresholdMs: this.state.get(SLOT.thresholdMs),
      freezes: clock.freezes,
      cpuMsIn: (interval) => clock.cpuMsIn(interval),
      scripts,
      history: this.#history,
      isWorker: this.threadId !== 0,
    });
    if (this.threadId !== 0) this.#runsTasks ||= diagnoses.some(runsTasks);
    const kept = this.#runsTasks
      ? diagnoses.flatMap((diagnosis) => (isParked(diagnosis) ? [] : { ...diagnosis, expected: true }))
      : diagnoses;
    return kept.map((diagnosis) => toFinding(diagnosis, { threadId: this.threadId, launcher }));
  }

  #enqueue(job: () => Promise<void>): void {
    this.#backlog++;
    this.#work = this.#work
      .then(job)
      .catch(warnOfFault)
      .finally(() => {
        if (--this.#backlog === 0) this.#context.scripts.trim();
      });
  }
}

export function framesOf(samples: readonly Sample[]): Set<Frame> {
  return new Set([...new Set(samples.map(({ path }) => path))].flatMap(({ frames }) => frames));
}
