import { once } from 'node:events';
import type { Profiler } from 'node:inspector';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../monitor/clock.ts';
import type { AgentBeat, Stack } from './agent.ts';
import type { RemoteAgent } from './remote-agent.ts';

export const BEAT_MS = 10;
export const SAMPLING_MS = 10;
const FIRST_BEAT_WITHIN_MS = 100;
/** How late the loop is when each stack is taken. After the last, one is taken at a steady pace. */
const STACKS_AT_MS = [20, 40, 100, 200, 300, 400];
const LATER_STACKS_EVERY_MS = 1000;

/** What was seen of one thread. Times are on the monotonic clock, which all processes share. */
export type ThreadEvidence = {
  threadId: number;
  from: number;
  to: number;
  beats: AgentBeat[];
  stacks: Stack[];
  profile: Profiler.Profile | undefined;
};

/** Gathers a profile of one thread, its beats, and its stack whenever a beat is late. */
export class ThreadWatch {
  readonly agent: RemoteAgent;
  readonly evidence: ThreadEvidence;
  #stacksSinceBeat = 0;
  #isTakingStack = false;

  constructor(threadId: number, agent: RemoteAgent) {
    this.agent = agent;
    const never = Number.POSITIVE_INFINITY;
    this.evidence = { threadId, from: never, to: never, beats: [], stacks: [], profile: undefined };
    agent.session.on('end', () => (this.evidence.to = Math.min(this.evidence.to, now())));
  }

  async start(): Promise<void> {
    const { agent, evidence } = this;
    const { session, key } = agent;
    session.on('Runtime.bindingCalled', ({ name, payload }) => name === key && this.#beat(JSON.parse(payload)));
    void session.post('Runtime.addBinding', { name: key });
    void agent.call('startBeating', BEAT_MS);
    // A loop that turns prepares for the profiler by itself, at a safer point than this.
    await Promise.race([once(session, 'Runtime.bindingCalled'), sleep(FIRST_BEAT_WITHIN_MS)]);
    if (await agent.call('prepareProfiler')) {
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

  lateMs(at: number): number {
    const { beats, from, to } = this.evidence;
    return Math.max(0, Math.min(at, to) - (beats.at(-1)?.[0] ?? from) - BEAT_MS);
  }

  tick(at: number): void {
    const taken = this.#stacksSinceBeat;
    const dueAtMs = STACKS_AT_MS[taken] ?? (taken - STACKS_AT_MS.length + 1) * LATER_STACKS_EVERY_MS;
    if (this.#isTakingStack || at > this.evidence.to || this.lateMs(at) < dueAtMs) return;
    this.#isTakingStack = true;
    this.#stacksSinceBeat++;
    void this.agent.call('stack').then((stack) => {
      this.#isTakingStack = false;
      if (stack) this.evidence.stacks.push(stack);
    });
  }

  async stop(): Promise<void> {
    const { session } = this.agent;
    this.evidence.to = Math.min(this.evidence.to, now());
    const stopped = session.post<Profiler.StopReturnType>('Profiler.stop');
    void session.post('Profiler.disable');
    this.evidence.profile ??= (await stopped)?.profile;
  }

  #beat(beat: AgentBeat): void {
    if (beat[0] < this.evidence.from || beat[0] > this.evidence.to) return;
    this.evidence.beats.push(beat);
    this.#stacksSinceBeat = 0;
  }
}
