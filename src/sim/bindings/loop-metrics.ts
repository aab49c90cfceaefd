import perfHooks, { createHistogram, type EventLoopUtilization, performance } from 'node:perf_hooks';
import { currentLoop } from '../host/active-run.ts';
import { disguise, takeOver } from '../host/replace.ts';
import type { Loop } from '../loop/loop.ts';
import { listActiveResources } from '../node/real-work.ts';
import { forReal } from '../node/real.ts';

/** Like Node's, it records whole intervals between beats of a native timer, and none across a reset. */
function monitorDelay(loop: Loop, resolutionMs: number): object {
  const histogram = createHistogram();
  const reset = histogram.reset.bind(histogram);
  let dueMs = 0;
  let previousMs: number | undefined;

  function probe(freeSinceMs: number): void {
    while (dueMs <= loop.clock.now) {
      const beatMs = Math.max(dueMs, freeSinceMs);
      if (previousMs !== undefined) histogram.record(Math.round((beatMs - previousMs) * 1e6));
      previousMs = beatMs;
      dueMs = Math.floor(beatMs) + resolutionMs;
    }
  }

  function enable(): boolean {
    if (loop.probes.has(probe)) return false;
    dueMs = Math.floor(loop.clock.now) + resolutionMs;
    loop.probes.add(probe);
    return true;
  }

  const disable = () => loop.probes.delete(probe);
  return Object.assign(histogram, {
    enable,
    disable,
    [Symbol.dispose]: disable,
    reset() {
      previousMs = undefined;
      reset();
    },
  });
}

function utilization({ clock, poll }: Loop, args: unknown[]): EventLoopUtilization {
  const [first, second] = args as (EventLoopUtilization | undefined)[];
  const to = second ? first! : { idle: poll.idleMs, active: clock.glance() - poll.idleMs };
  const from = second ?? first ?? { idle: 0, active: 0 };
  const [idle, active] = [to.idle - from.idle, to.active - from.active];
  return { idle, active, utilization: active / (idle + active) };
}

const NODE_TIMING: Record<string, (loop: Loop, real: unknown) => unknown> = {
  loopStart: ({ phase, uptimeMs }) => (phase === 'main' ? -1 : uptimeMs),
  duration: () => performance.now(),
  idleTime: (loop) => utilization(loop, []).idle,
  uvMetricsInfo: ({ iteration }, real) => ({ ...(real as object), loopCount: iteration }),
};

function installNodeTiming(): void {
  const { nodeTiming } = performance;
  for (const [name, virtual] of Object.entries(NODE_TIMING)) {
    const descriptor = Object.getOwnPropertyDescriptor(nodeTiming, name);
    const get = () => {
      const [loop, real] = [currentLoop(), descriptor?.get?.call(nodeTiming) as unknown];
      return loop ? virtual(loop, real) : real;
    };
    if (descriptor) Object.defineProperty(nodeTiming, name, { get });
  }
}

/** The driver's own immediates are left out. Sockets and requests have real twins, which Node lists. */
function activeResources({ timers, immediates }: Loop, real: string[]): string[] {
  return [
    ...real.filter((type) => type !== 'Timeout' && type !== 'Immediate'),
    ...Array.from({ length: timers.referencedCount }, () => 'Timeout'),
    ...Array.from({ length: immediates.referencedCount }, () => 'Immediate'),
  ];
}

export function installLoopMetrics(): void {
  installNodeTiming();
  // Also after a run, whose requests stay on Node's list until they are collected.
  process.getActiveResourcesInfo = disguise(() => {
    const [loop, { types }] = [currentLoop(), listActiveResources()];
    return loop ? activeResources(loop, types) : types;
    // oxlint-disable-next-line typescript/unbound-method -- only its name is copied
  }, process.getActiveResourcesInfo);
  takeOver(perfHooks, 'monitorEventLoopDelay', (loop, args, _, original) => {
    const options = args[0] as { resolution?: number } | undefined;
    // Node checks the options.
    forReal(() => original(options));
    return monitorDelay(loop, options?.resolution ?? 10);
  });
  takeOver(Object.getPrototypeOf(performance) as typeof performance, 'eventLoopUtilization', utilization);
  if ('eventLoopUtilization' in perfHooks) takeOver(perfHooks, 'eventLoopUtilization', utilization);
}
