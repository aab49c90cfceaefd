import { setTimeout as sleep } from 'node:timers/promises';
import type { Finding } from '../../model/finding.ts';
import type { Frame } from '../../source/function-source.ts';
import { ORIGIN } from '../account/messages.ts';
import { now } from '../clock.ts';
import { askingFrames } from '../diagnose/asker.ts';
import { busiestLines } from '../diagnose/busiest.ts';
import { locate } from '../diagnose/culprit.ts';
import { CauseHistory } from '../diagnose/history.ts';
import { blank, type Diagnosis } from '../diagnose/diagnosis.ts';
import type { Sample } from '../diagnose/profile.ts';
import { diagnoseStall } from '../diagnose/stall.ts';
import { isParked, runsTasks } from '../diagnose/task-worker.ts';
import { type CallSite, SOURCE_MAPS, STALL, type Stall } from '../messages.ts';
import { toFinding } from '../output/records.ts';
import type { TopicPort } from '../port.ts';
import { deliveryMs, UNSAMPLED, RESAMPLE, SPARSE_MS } from '../sampling.ts';
import { type Beat, FLAG, type SharedState, SLOT } from '../shared-state.ts';
import { guarded, warnOfFault } from '../warn.ts';
import { type Hang, HangWatch } from './hang-watch.ts';
import type { ProfilerLine } from './inspector.ts';
import type { WatchdogContext } from './service.ts';
import { type EndedProfile, ThreadProfiler } from './thread-profiler.ts';
import { WindowCollector } from './windows.ts';

const PROFILE_TIMEOUT_MS = 1500;
const SOURCE_MAP_TIMEOUT_MS = 5000;
const MAX_BACKLOG = 500;
const BUSY_SHARE = 0.3;
const CLOSE_WATCH_MS = 20;
const TOO_MANY = 'stalls came faster than they could be explained';
const UNSEEN =
  'samples are signals, which could disturb native code or a SIGPROF listener here (see LOOPSCOPE_SAMPLING)';

type EndedStall = { stall: Stall; hang: Hang | undefined };

const ownPause = (stall: Stall, purpose: string): Diagnosis => ({
  ...blank(stall, stall.ms),
  kind: 'paused',
  activity: 'monitor',
  note: `loopscope itself held the loop, ${purpose}.`,
});

/** Turns one thread's beats, stalls and profiles into findings and windows. */
export class WatchedThread {
  readonly threadId: number;
  readonly state: SharedState;
  readonly port: TopicPort;
  /** The stacks at which the application has asked for work, by their number less one. */
  readonly origins: CallSite[][] = [];
  readonly windows: WindowCollector;
  readonly #context: WatchdogContext;
  #profiler: ThreadProfiler | undefined;
  #closeWatch: NodeJS.Timeout | undefined;
  #awaitingProfile: EndedStall[] = [];
  /** Diagnoses run one at a time, so findings keep their order. */
  #work: Promise<void> = Promise.resolve();
  #backlog = 0;
  #runsTasks = false;
  #isEnding = false;
  #beatsSeen = 0;
  #overdueTicks = 0;
  readonly #hangs: HangWatch;
  readonly #history = new CauseHistory();

  constructor(threadId: number, state: SharedState, port: TopicPort, context: WatchdogContext) {
    this.threadId = threadId;
    this.state = state;
    this.port = port;
    this.windows = new WindowCollector(threadId);
    this.#context = context;
    port.on(RESAMPLE, () => void this.#resample().catch(warnOfFault));
    port.on(ORIGIN, ({ id, stack }) => void (this.origins[id - 1] = stack));
    port.on(STALL, (stall) => this.#stalled(stall));
    this.#hangs = new HangWatch(state, {
      origins: this.origins,
      explain: (stall, samples) => this.#explain(this.#withHeap(stall), samples ?? this.#whyNoProfile()),
      report: (finding) => context.report(finding, this),
    });
  }

  async attach(line: ProfilerLine): Promise<void> {
    const profiler = new ThreadProfiler(line, (ended) => this.#profileEnded(ended));
    await profiler.reset(this.samplingMs);
    this.#profiler = profiler;
  }

  detach(): void {
    this.#profiler = undefined;
  }

  /** A thread that is ending beats no more, which would look like a hang. */
  stopWatchingForHangs(): void {
    this.#isEnding = true;
  }

  close(): void {
    clearInterval(this.#closeWatch);
    this.port.close();
  }

  /** The time between two samples that the clock takes; infinite if it takes none. */
  get samplingMs(): number {
    return this.state.get(SLOT.samplingMs);
  }

  get #activeProfiler(): ThreadProfiler | undefined {
    return this.samplingMs === UNSAMPLED ? undefined : this.#profiler;
  }

  async #resample(): Promise<void> {
    await this.#profiler?.reset(this.samplingMs);
    this.state.signal(FLAG.resampled);
  }

  #stalled(stall: Stall): void {
    if (stall.ownWork) return this.#context.report(this.#toFinding(ownPause(stall, stall.ownWork)), this);
    const ended = { stall: this.#withHeap(stall), hang: this.#hangs.take(stall) };
    const hasProfile = this.#activeProfiler && !ended.hang?.sampler?.droppedAt;
    if (hasProfile && this.#awaitingProfile.length < MAX_BACKLOG) this.#awaitingProfile.push(ended);
    else this.#diagnose(ended);
  }

  tick(): void {
    this.#readBeats();
    if (this.windows.lengthMs >= (this.#context.windowMs() ?? 0)) this.closeWindow();
    this.#watchForHang();
    if (this.#hangs.needsCloseWatch && !this.#isEnding)
      this.#closeWatch ??= setInterval(this.#watchForHang, CLOSE_WATCH_MS);
    // The profile ends at a beat, so it is overdue only if beats have come without it.
    const lastBeatAt = this.state.get(SLOT.lastBeatAt);
    const waitedMs = lastBeatAt - (this.#awaitingProfile[0]?.stall.to ?? lastBeatAt);
    const isOverdue = waitedMs > PROFILE_TIMEOUT_MS + deliveryMs(Math.min(this.samplingMs, SPARSE_MS)) * 2;
    if (isOverdue && this.state.lateMs(now()) === 0 && this.#overdueTicks++ > 20) this.#giveUpOnProfile();
  }

  readonly #watchForHang = guarded(
    () => this.#isEnding || this.state.get(SLOT.inOwnWork) || this.#hangs.tick(this.#activeProfiler),
  );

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
    return this.#context.settings.noSampler ?? (this.samplingMs === UNSAMPLED ? UNSEEN : 'no profile covers it');
  }

  #giveUpOnProfile(): void {
    for (const ended of this.#awaitingProfile.splice(0)) this.#diagnose(ended);
  }

  #withHeap(stall: Stall): Stall {
    const { state } = this;
    const [usedBytes, limitBytes] = [state.get(SLOT.heapUsedBytes), state.get(SLOT.heapLimitBytes)];
    const growth = state.get(SLOT.heapGrowthBytesPerMin);
    const heap = { usedBytes, limitBytes, growthBytesPerMin: Number.isNaN(growth) ? null : growth };
    return limitBytes > 0 ? { ...stall, heap } : stall;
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

  #profileEnded({ period, newestScriptId, read }: EndedProfile): void {
    this.#overdueTicks = 0;
    this.state.slots[SLOT.newestScriptId] = Math.max(this.state.get(SLOT.newestScriptId), newestScriptId);
    this.port.drain();
    const stalls = this.#awaitingProfile.filter(({ stall }) => stall.to <= period.to + 1);
    this.#awaitingProfile = this.#awaitingProfile.slice(stalls.length);
    for (const service of this.#context.services) service.onProfile?.(this, period, read);
    const wantsBusiest = this.#context.windowMs() !== null && this.samplingMs !== UNSAMPLED;
    if (stalls.length === 0 && !wantsBusiest) return;
    const { samples } = read();
    for (const ended of stalls) this.#diagnose(ended, ended.stall.to > period.from ? samples : undefined);
    const timed = samples.filter(({ forced }) => !forced);
    const hasWorked =
      stalls.length > 0 || timed.filter(({ state }) => state === 'code').length > timed.length * BUSY_SHARE;
    if (wantsBusiest && hasWorked && !stalls.some(({ stall }) => stall.beforeLoop)) this.#noteBusiest(timed);
  }

  #noteBusiest(samples: Sample[]): void {
    this.#enqueue(async () => {
      await this.prepareSources(framesOf(samples));
      this.windows.addBusiest(busiestLines(locate(samples, this.#context.scripts), this.samplingMs));
    });
  }

  /** Without the thread's own samples, it uses any that the watchdog took. */
  #diagnose({ stall, hang }: EndedStall, ofThread?: Sample[]): void {
    const isSwamped = this.#backlog >= MAX_BACKLOG;
    this.#enqueue(async () => {
      const all = ofThread ?? hang?.sampler?.samples ?? [];
      const samples = all.filter(({ at }) => at >= stall.to - stall.ms && at <= stall.to);
      const evidence = isSwamped ? TOO_MANY : ofThread || samples.length > 0 ? samples : this.#whyNoProfile();
      if (typeof evidence !== 'string') await this.prepareSources([...framesOf(evidence), ...askingFrames(stall)]);
      for (const [index, finding] of this.#explain(stall, evidence, ofThread).entries())
        this.#context.report(
          index === 0 && hang?.isAnnounced ? { ...hang.annotate(finding), id: hang.id } : finding,
          this,
        );
      this.state.slots[SLOT.reportedUntil] = Math.max(stall.to, this.state.get(SLOT.reportedUntil));
    });
  }

  #toFinding(diagnosis: Diagnosis): Finding {
    return toFinding(diagnosis, { threadId: this.threadId, launcher: this.#context.process.launcher });
  }

  #explain(stall: Stall, samples: Sample[] | string, nearby?: Sample[]): Finding[] {
    const { clock, scripts } = this.#context;
    clock.tick();
    const diagnoses = diagnoseStall(stall, {
      samples,
      samplingMs: this.samplingMs,
      thresholdMs: this.state.get(SLOT.thresholdMs),
      freezes: clock.freezes,
      cpuMsIn: (interval) => clock.cpuMsIn(interval),
      scripts,
      nearby,
      history: this.#history,
      isWorker: this.threadId !== 0,
    });
    if (this.threadId !== 0) this.#runsTasks ||= diagnoses.some(runsTasks);
    const kept = this.#runsTasks
      ? diagnoses.flatMap((diagnosis) => (isParked(diagnosis) ? [] : { ...diagnosis, expected: true }))
      : diagnoses;
    return kept.map((diagnosis) => this.#toFinding(diagnosis));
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
