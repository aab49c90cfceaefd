import v8 from 'node:v8';
import { runInThisContext } from 'node:vm';
import { now } from '../clock.ts';
import type { AfterFlush } from '../messages.ts';
import { UNSAMPLED, RESAMPLE } from '../sampling.ts';
import { FLAG, SLOT } from '../shared-state.ts';
import { guarded } from '../warn.ts';
import { watchNativeCode } from './native-code.ts';
import type { Probe, ProbeContext, ProbeType } from './probe.ts';
import { listenToProcess } from './process-listener.ts';
import { Sampler } from './sampler.ts';

/**
 * V8's map of code keeps entries for scripts that are long gone, until the sampler restarts. A restart pauses the
 * thread, so it needs both many new scripts and growth of the memory outside the heap.
 */
const LEAKING_SCRIPTS = 2000;
const LEAKED_BYTES = 24 * 1024 * 1024;
const COUNT_SCRIPTS_MS = 20_000;
const STALL_SAMPLER_TIMEOUT_MS = 500;

/** Samples this thread, as closely as is safe for its native code, while the watchdog is there to receive profiles. */
class SamplerProbe implements Probe {
  readonly #context: ProbeContext;
  readonly #undo: (() => void)[] = [];
  #sampler: Sampler | undefined;
  /** Taken once the first profiles have ended, and so after most of the application has loaded. */
  #baseline: { scripts: number; bytes: number } | undefined;
  #countScriptsAt = now() + COUNT_SCRIPTS_MS;

  constructor(context: ProbeContext) {
    this.#context = context;
    if (context.settings.sampling === 'safe') this.#undo.push(watchNativeCode((safeMs) => this.#slowTo(safeMs)));
    // A listener would hear every sample, and once it is removed the next sample would end the process.
    const onListener = guarded((event: unknown) => event === 'SIGPROF' && this.#slowTo(UNSAMPLED));
    if (process.listenerCount('SIGPROF') > 0) onListener('SIGPROF');
    this.#undo.push(listenToProcess('newListener', onListener, 'prependListener'));
    this.#start();
  }

  onBeat(at: number): void {
    const { state, watchdog, ownWork } = this.#context;
    const wasDropped = Atomics.exchange(state.flags, FLAG.profilesDropped, 0) === 1;
    if (!watchdog.isConnected || wasDropped) this.#end();
    const sampler = this.#sampler;
    if (!sampler) this.#start();
    else if (sampler.isDue(at)) ownWork(() => this.#advance(sampler, at));
  }

  onStall(): void {
    this.#sampler?.hurry();
  }

  onFlush(next: AfterFlush): void {
    if (next === 'continue') this.#sampler?.flush();
    else this.#end();
  }

  stop(): void {
    for (const undo of this.#undo) undo();
    this.#end();
  }

  #start(): void {
    const { state, watchdog, ownWork } = this.#context;
    const samplingMs = state.get(SLOT.samplingMs);
    if (this.#sampler || !watchdog.isConnected || samplingMs === UNSAMPLED) return;
    this.#baseline = undefined;
    this.#sampler = ownWork(() => new Sampler(samplingMs), 'to start its sampler again');
  }

  #end(): void {
    const sampler = this.#sampler;
    this.#sampler = undefined;
    if (!sampler) return;
    const { state, watchdog, ownWork } = this.#context;
    ownWork(() => {
      const deadline = now() + STALL_SAMPLER_TIMEOUT_MS;
      while (watchdog.isConnected && Atomics.load(state.flags, FLAG.stallSamplers) > 0 && now() < deadline)
        Atomics.wait(state.flags, FLAG.stallSamplers, Atomics.load(state.flags, FLAG.stallSamplers), 1);
      sampler.stop();
    });
  }

  /** Opening a profile samples the stack. With a new script on it, that script's id says how many there have been. */
  #advance(sampler: Sampler, at: number): void {
    if (at < this.#countScriptsAt || sampler.isEndingOne) return sampler.advance();
    this.#countScriptsAt = at + COUNT_SCRIPTS_MS;
    if (this.#hasLeaked()) return this.#end();
    (runInThisContext(`(sampler) => sampler.advance() // ${at}`) as (sampler: Sampler) => void)(sampler);
  }

  #hasLeaked(): boolean {
    const { total_physical_size, external_memory } = v8.getHeapStatistics();
    const bytes = process.memoryUsage.rss() - total_physical_size - external_memory;
    const scripts = this.#context.state.get(SLOT.newestScriptId);
    const baseline = (this.#baseline ??= { scripts, bytes });
    return bytes - baseline.bytes >= LEAKED_BYTES && scripts - baseline.scripts > LEAKING_SCRIPTS;
  }

  #slowTo(samplingMs: number): void {
    const { state, watchdog, ownWork } = this.#context;
    if (samplingMs <= state.get(SLOT.samplingMs)) return;
    ownWork(() => {
      this.#end();
      state.slots[SLOT.samplingMs] = samplingMs;
      Atomics.store(state.flags, FLAG.resampled, 0);
      watchdog.send(RESAMPLE, undefined);
      watchdog.waitFor(FLAG.resampled);
      if (Atomics.load(state.flags, FLAG.resampled) === 1) this.#start();
    }, 'to sample less often, as native code that sleeps was loaded');
  }
}

export const samplerProbe: ProbeType = {
  name: 'sampler',
  start: (context) => (context.settings.noSampler ? {} : new SamplerProbe(context)),
};
