import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { Profiler } from 'node:inspector';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../monitor/clock.ts';
import type { AgentBeat, StackSample } from './agent.ts';
import type { BeatServer } from './beat-server.ts';
import type { ThreadTime } from '../monitor/thread-time.ts';
import { statOf, threadTimeOf } from './proc.ts';
import { isSafeToSample, mayRecompile } from './sampling-safety.ts';
import type { RemoteAgent } from './remote-agent.ts';

export const BEAT_MS = 10;
export const SAMPLING_MS = 10;
const FIRST_BEAT_WITHIN_MS = 100;
/** How late the loop is when each stack is taken. After the last, one is taken at a steady pace. */
const STACKS_AT_MS = [20, 40, 100, 200, 300, 400];
/** A loop that is busy without being late gets a few stacks too, to check the profile against. */
const BUSY_STACKS = 20;
const BUSY_STACKS_EVERY_MS = 50;
const STACKS_BEFORE_RECOMPILING = 4;
const LATER_STACKS_EVERY_MS = 1000;

/** What was seen of one thread. Times are on the monotonic clock, which all processes share. */
export type ThreadEvidence = {
  threadId: number;
  from: number;
  to: number;
  beats: AgentBeat[];
  stacks: StackSample[];
  profile: Profiler.Profile | undefined;
  /** For the main thread, by the time of a beat: its CPU time so far, and its time spent waiting for a core. */
  threadTimes: Map<number, ThreadTime>;
};

/** Gathers a profile of one thread, its beats, and its stack whenever a beat is late. */
export class ThreadWatch {
  readonly agent: RemoteAgent;
  readonly evidence: ThreadEvidence;
  readonly #pid: number;
  #stacksSinceBeat = 0;
  #isTakingStack = false;
  #busyStacksLeft = BUSY_STACKS;
  #lastStackAt = 0;

  constructor(pid: number, threadId: number, agent: RemoteAgent) {
    this.#pid = pid;
    this.agent = agent;
    const never = Number.POSITIVE_INFINITY;
    this.evidence = {
      threadId,
      from: never,
      to: never,
      beats: [],
      stacks: [],
      profile: undefined,
      threadTimes: new Map(),
    };
    agent.session.on('end', () => (this.evidence.to = Math.min(this.evidence.to, now())));
  }

  async start(beats: BeatServer): Promise<void> {
    const { agent, evidence } = this;
    const { session, key } = agent;
    const name = randomUUID();
    beats.on(`beat ${name}`, (beat) => this.#beat(beat));
    session.on('Runtime.bindingCalled', ({ payload }) => beats.receive(payload));
    void session.post('Runtime.addBinding', { name: key });
    void agent.call('startBeating', BEAT_MS, beats.path, name);
    // A loop that turns prepares for the profiler by itself, at a safer point than this.
    const hasTurned = await Promise.race([once(beats, `beat ${name}`), sleep(FIRST_BEAT_WITHIN_MS)]);
    const isSpinning = !hasTurned && statOf(this.#pid, this.#pid)?.state === 'R';
    const maySample = isSafeToSample(this.#pid, (await agent.call('usesSqlite')) ?? true, isSpinning);
    if (maySample && (await agent.call('prepareProfiler'))) {
      void session.post('Profiler.enable');
      void session.post('Profiler.setSamplingInterval', { interval: SAMPLING_MS * 1000 });
      await session.post('Profiler.start');
    }
    // Starting the profiler pauses the thread, which is no stall of its own.
    evidence.from = now();
  }

  get hasNeverTurned(): boolean {
    return this.evidence.beats.length === 0;
  }

  /** Whether the loop has not turned since watching began, and enough stacks say where it is, or none can be had. */
  isStuck(at: number, afterMs: number): boolean {
    const isExplained = this.#stacksSinceBeat > STACKS_BEFORE_RECOMPILING || this.lateMs(at) > 2 * afterMs;
    return this.hasNeverTurned && this.lateMs(at) > afterMs && isExplained;
  }

  lateMs(at: number): number {
    const { beats, from, to } = this.evidence;
    return Math.max(0, Math.min(at, to) - (beats.at(-1)?.[0] ?? from) - BEAT_MS);
  }

  tick(at: number): void {
    const taken = this.#stacksSinceBeat;
    const dueAtMs = STACKS_AT_MS[taken] ?? (taken - STACKS_AT_MS.length + 1) * LATER_STACKS_EVERY_MS;
    if (this.#isTakingStack || at > this.evidence.to) return;
    const isLate = this.lateMs(at) >= dueAtMs;
    if (!isLate && !(at - this.#lastStackAt > BUSY_STACKS_EVERY_MS && this.#isBusy() && this.#busyStacksLeft-- > 0))
      return;
    this.#lastStackAt = at;
    this.#isTakingStack = true;
    if (isLate) this.#stacksSinceBeat++;
    void this.agent.call('stack').then(async (stack) => {
      if (stack) this.evidence.stacks.push({ ...stack, waitedMs: stack.at - at });
      if (this.hasNeverTurned && this.#stacksSinceBeat === STACKS_BEFORE_RECOMPILING) await this.#revealTickChain();
      this.#isTakingStack = false;
    });
  }

  async stop(): Promise<void> {
    const { session } = this.agent;
    this.evidence.to = Math.min(this.evidence.to, now());
    const stopped = session.post<Profiler.StopReturnType>('Profiler.stop');
    void session.post('Profiler.disable');
    this.evidence.profile ??= (await stopped)?.profile;
  }

  /**
   * V8 compiles the callbacks of an endless chain of ticks into Node's own loop, where neither a stack nor a late
   * profile shows them. Turning coverage on discards compiled code, so that it is compiled again in the profiler's sight.
   */
  async #revealTickChain(): Promise<void> {
    const { evidence, agent } = this;
    const isTick = ({ sites, inMicrotasks }: StackSample) =>
      !inMicrotasks && sites.some(({ frame }) => frame.name === 'processTicksAndRejections');
    const isInNode = ({ sites: [site] }: StackSample) => site?.frame.url.startsWith('node:');
    if (!evidence.stacks.every(isTick) || !evidence.stacks.some(isInNode) || !mayRecompile(this.#pid)) return;
    void agent.session.post('Profiler.startPreciseCoverage');
    await agent.session.post('Profiler.stopPreciseCoverage');
    if (this.hasNeverTurned) evidence.from = Math.min(now(), evidence.to);
  }

  #isBusy(): boolean {
    const [older, newer] = [this.evidence.beats.at(-5), this.evidence.beats.at(-1)];
    return older !== undefined && newer !== undefined && newer[1] - older[1] < (newer[0] - older[0]) / 2;
  }

  #beat(beat: AgentBeat): void {
    if (beat[0] < this.evidence.from || beat[0] > this.evidence.to) return;
    this.evidence.beats.push(beat);
    const isPrompt = this.evidence.threadId === 0 && now() - beat[0] < BEAT_MS;
    const time = isPrompt ? threadTimeOf(this.#pid) : undefined;
    if (time) this.evidence.threadTimes.set(beat[0], time);
    this.#stacksSinceBeat = 0;
  }
}
