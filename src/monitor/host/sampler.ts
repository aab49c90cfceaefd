import { monitorEventLoopDelay } from 'node:perf_hooks';
import v8 from 'node:v8';
import { now } from '../clock.ts';
import { PROFILE_TITLE } from '../messages.ts';
import type { ProbeType } from './probe.ts';

/** Lines are totals for a whole profile, so a short one keeps a stall's own from being drowned. */
const SAMPLES_IN_PROFILE = 100;
/** An attached debugger lists each profile in its console. */
const ROTATE_UNDER_DEBUGGER_MS = 30_000;
const MEMORY_CHECK_MS = 20_000;
const CODE_MAP_GROWTH_BYTES = 24 * 1024 * 1024;
/** The longer a restart holds the loop, the more memory it has to be worth. */
const BYTES_WORTH_A_MS = 256 * 1024;

type ProfileConsole = { profile(title: string): void; profileEnd(title: string): void };

/** Why this process cannot be sampled, if it cannot. */
export function samplerObstacle(): string | null {
  const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(' ');
  if (!process.features.inspector) return 'this Node has no inspector';
  if (process.permission && !process.permission.has('inspector')) return 'the permission model denies the inspector';
  // Node's own profiler connections print a complaint about each profile that they did not ask for.
  if (process.env.NODE_V8_COVERAGE) return 'NODE_V8_COVERAGE is set';
  return /--cpu-prof\b|--experimental-test-coverage/.exec(flags)?.[0].concat(' is on') ?? null;
}

function memoryOutsideHeap(): number {
  const { total_physical_size, external_memory } = v8.getHeapStatistics();
  return process.memoryUsage.rss() - total_physical_size - external_memory;
}

/** Keeps a profile open at all times. The watchdog's session receives each one as it ends. */
export class Sampler {
  readonly #inspector = process.getBuiltinModule('node:inspector');
  readonly #console = this.#inspector.console as unknown as ProfileConsole;
  readonly #samplingMs: number;
  /** Each sample interrupts `epoll_wait`, and libuv forgets that wait's idle time. Short waits keep utilization true. */
  readonly #waker;
  #title: string | null = null;
  #rotateAt = 0;
  #holdsStall = false;
  #allowedGrowth = CODE_MAP_GROWTH_BYTES;
  #checkMemoryAt = now() + MEMORY_CHECK_MS;
  #memoryAtRestart: number | undefined;

  constructor(samplingMs: number) {
    this.#samplingMs = samplingMs;
    this.#waker = monitorEventLoopDelay({ resolution: Math.max(1, Math.floor(samplingMs / 10)) });
  }

  /** Logs all existing code, which takes a while in a large application. */
  start(): void {
    // Logging a loaded heap can deadlock Node 22 (nodejs/node#65140).
    const mayDeadlock = process.versions.node.startsWith('22.') && v8.getHeapStatistics().used_heap_size > 8e6;
    if (mayDeadlock) v8.setFlagsFromString('--no-compact-code-space');
    this.#waker.enable();
    const startedAt = now();
    this.rotate();
    this.#allowedGrowth = Math.max(CODE_MAP_GROWTH_BYTES, (now() - startedAt) * BYTES_WORTH_A_MS);
  }

  stop(): void {
    if (this.#title) this.#console.profileEnd(this.#title);
    this.#title = null;
    this.#waker.disable();
  }

  /** The new profile opens first: ending the last one would discard V8's map of code. */
  rotate(): void {
    const previous = this.#title;
    this.#holdsStall = false;
    this.#title = `${PROFILE_TITLE}${now()}`;
    this.#console.profile(this.#title);
    if (previous) this.#console.profileEnd(previous);
    this.#rotateAt = now() + (this.#inspector.url() ? ROTATE_UNDER_DEBUGGER_MS : SAMPLES_IN_PROFILE * this.#samplingMs);
  }

  /** Samples reach a profile a little after they are taken, so it ends a little after the stall. */
  stalled(endedAt: number): void {
    if (!this.#holdsStall) this.#rotateAt = endedAt + this.#samplingMs * 1.5 + 10;
    this.#holdsStall = true;
  }

  get isRunning(): boolean {
    return this.#title !== null;
  }

  isDue(at: number): boolean {
    return this.#title !== null && at >= this.#rotateAt;
  }

  /** Rotates, or restarts if the map of code has grown: it keeps entries for scripts that are long gone. */
  renew(at: number): void {
    if (at < this.#checkMemoryAt) return this.rotate();
    this.#checkMemoryAt = at + MEMORY_CHECK_MS;
    this.#memoryAtRestart ??= memoryOutsideHeap();
    if (memoryOutsideHeap() - this.#memoryAtRestart < this.#allowedGrowth) return this.rotate();
    this.stop();
    this.start();
    this.#memoryAtRestart = undefined;
  }
}

/** Samples this thread for as long as the watchdog's session is there to receive the profiles. */
export const samplerProbe: ProbeType = {
  name: 'sampler',
  start({ settings, watchdog, ownWork }) {
    if (settings.noSampler) return {};
    const sampler = new Sampler(settings.samplingMs);
    const onBeat = (at: number) => {
      if (!watchdog.isConnected) sampler.stop();
      else if (!sampler.isRunning) ownWork(() => sampler.start());
      else if (sampler.isDue(at)) ownWork(() => sampler.renew(at));
    };
    onBeat(now());
    return {
      onBeat,
      onStall: (stall) => sampler.stalled(stall.to),
      onFlush: (next) => (next === 'continue' && sampler.isRunning ? sampler.rotate() : sampler.stop()),
      stop: () => sampler.stop(),
    };
  },
};
