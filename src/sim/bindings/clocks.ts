import { performance } from 'node:perf_hooks';
import { currentLoop } from '../host/active-run.ts';
import { disguise, takeOver } from '../host/replace.ts';
import type { Loop } from '../loop/loop.ts';
import { real, realGlobal } from '../node/real.ts';

const wallTime = (loop: Loop): number => loop.epochMs + Math.floor(loop.clock.glance());

/** The virtual `Date.now()`, for the time of a file or of a response. */
export const timeStamp = (loop: Loop): number => loop.epochMs + Math.floor(loop.clock.glance(true));

const uptimeMs = (loop: Loop): number => loop.uptimeMs + loop.clock.glance();

const hrtimeOriginNs = real.process.hrtime.bigint() - BigInt(Math.round(real.performanceNow() * 1e6));

function hrtimeNs(loop: Loop): bigint {
  const ms = uptimeMs(loop);
  return hrtimeOriginNs + BigInt(Math.floor(ms)) * 1_000_000n + BigInt(Math.round((ms % 1) * 1e6));
}

function installProcessClocks(process: NodeJS.Process): void {
  takeOver(process.hrtime, 'bigint', hrtimeNs);
  takeOver(process, 'hrtime', (loop, [previous], _, original) => {
    const [seconds, nanoseconds] = (previous ?? [0, 0]) as [number, number];
    if (previous !== undefined) original(previous as [number, number]);
    const elapsed = hrtimeNs(loop) - BigInt(seconds) * 1_000_000_000n - BigInt(nanoseconds);
    return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)];
  });
  takeOver(process, 'uptime', (loop) => uptimeMs(loop) / 1000);
}

/** Marks and measures read the native clock unless they are given their times. */
function installUserTiming(prototype: typeof performance): void {
  takeOver(prototype, 'mark', (loop, [name, options], self, mark) =>
    Reflect.apply(mark, self, [name, { startTime: uptimeMs(loop), ...(options as object) }]),
  );
  takeOver(prototype, 'measure', (loop, args, self, measure) => {
    const [name, from, endMark] = args;
    const options = (typeof from === 'object' ? { ...from } : { start: from }) as Record<string, unknown>;
    const hasEnd = (endMark ?? options.end ?? options.duration) !== undefined;
    return Reflect.apply(measure, self, hasEnd ? args : [name, { ...options, end: uptimeMs(loop) }]);
  });
}

export function installClocks(): void {
  installUserTiming(Object.getPrototypeOf(performance) as typeof performance);
  takeOver(Object.getPrototypeOf(performance) as typeof performance, 'now', uptimeMs);
  installProcessClocks(real.process);
}

export function installRealmClocks(realm: typeof globalThis): void {
  if (realm !== realGlobal && realm.process !== real.process) installProcessClocks(realm.process);
  installDate(realm);
}

/** The replacement shares the original's prototype, so dates made before and after are of one class. */
function installDate(realm: typeof globalThis): void {
  const RealDate = realm.Date;
  takeOver(RealDate, 'now', wallTime);
  function VirtualDate(...args: unknown[]): unknown {
    const loop = args.length === 0 || !new.target ? currentLoop() : undefined;
    if (!new.target) return loop ? new RealDate(wallTime(loop)).toString() : RealDate();
    return Reflect.construct(RealDate, loop ? [wallTime(loop)] : args, new.target);
  }
  VirtualDate.prototype = RealDate.prototype;
  realm.Date = RealDate.prototype.constructor = disguise(VirtualDate, RealDate);
}
