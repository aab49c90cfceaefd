import { monitorEventLoopDelay } from 'node:perf_hooks';
import v8 from 'node:v8';
import { now } from '../clock.ts';
import { deliveryMs, PROFILE_TITLE, SPARSE_MS } from '../sampling.ts';
import { NODE_FLAGS } from './process-info.ts';
import { unsupportedRuntime } from '../runtime.ts';

/** Lines are totals for a whole profile, so a short one keeps a stall's own from being drowned. */
const SAMPLES_IN_PROFILE = 100;
const LONGEST_PROFILE_MS = 2500;
/** An attached debugger lists each profile in its console. */
const ROTATE_UNDER_DEBUGGER_MS = 30_000;
/** Each sample loses half of one wait's idle time, so this many wakes to a sample lose about 4%. */
const WAKES_PER_SAMPLE = 12;

type ProfileConsole = { profile(title: string): void; profileEnd(title: string): void };

/** Why this process cannot be sampled, if it cannot. */
export function samplerObstacle(): string | null {
  if (unsupportedRuntime() || !process.features.inspector) return 'this Node has no inspector';
  if (process.permission && !process.permission.has('inspector')) return 'the permission model denies the inspector';
  // Node's own profiler connections print a complaint about each profile that they did not ask for.
  if (process.env.NODE_V8_COVERAGE) return 'NODE_V8_COVERAGE is set';
  return /--cpu-prof\b|--experimental-test-coverage/.exec(NODE_FLAGS)?.[0].concat(' is on') ?? null;
}

/**
 * Keeps a profile open at all times, as ending the last one would discard V8's map of code. Each stays open until its
 * samples have been delivered, beside its successor. The watchdog's session receives each one as it ends.
 */
export class Sampler {
  readonly #samplingMs: number;
  readonly #inspector = process.getBuiltinModule('node:inspector');
  readonly #console = this.#inspector.console as unknown as ProfileConsole;
  /** A sample interrupts `epoll_wait`, and libuv forgets that wait's idle time. Short waits keep utilization true. */
  readonly #waker;
  #current = '';
  #previous: string | null = null;
  #endPreviousAt = 0;
  #rotateAt = 0;

  /** V8 lists all existing code first, which takes a while in a large application. */
  constructor(samplingMs: number) {
    this.#samplingMs = samplingMs;
    // Listing a loaded heap can deadlock Node 22 (nodejs/node#65140).
    const mayDeadlock = process.versions.node.startsWith('22.') && v8.getHeapStatistics().used_heap_size > 8e6;
    if (mayDeadlock) v8.setFlagsFromString('--no-compact-code-space');
    const resolution = Math.max(1, Math.floor(samplingMs / WAKES_PER_SAMPLE));
    this.#waker = samplingMs < SPARSE_MS ? monitorEventLoopDelay({ resolution }) : undefined;
    this.#waker?.enable();
    this.#open();
  }

  /** The oldest profile ends last, and so gets every sample that was still on its way. */
  stop(): void {
    this.#console.profileEnd(this.#current);
    this.#endPrevious();
    this.#waker?.disable();
  }

  /** Has the open profile end as soon as it can. */
  hurry(): void {
    this.#rotateAt = 0;
  }

  get isEndingOne(): boolean {
    return this.#previous !== null;
  }

  isDue(at: number): boolean {
    return at >= (this.#previous === null ? this.#rotateAt : this.#endPreviousAt);
  }

  /** Opens the next profile, or ends the one before it. */
  advance(): void {
    if (this.#previous !== null) return this.#endPrevious();
    this.#previous = this.#current;
    this.#open();
    this.#endPreviousAt = now() + deliveryMs(this.#samplingMs);
  }

  /** Ends all that covers the time until now, without waiting for the last samples. */
  flush(): void {
    this.#endPrevious();
    this.advance();
    this.#endPrevious();
  }

  #open(): void {
    this.#current = `${PROFILE_TITLE}${now()}`;
    this.#console.profile(this.#current);
    const lengthMs = Math.min(LONGEST_PROFILE_MS, SAMPLES_IN_PROFILE * this.#samplingMs);
    this.#rotateAt = now() + (this.#inspector.url() ? ROTATE_UNDER_DEBUGGER_MS : lengthMs);
  }

  #endPrevious(): void {
    if (this.#previous !== null) this.#console.profileEnd(this.#previous);
    this.#previous = null;
  }
}
