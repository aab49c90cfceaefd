import { performance } from 'node:perf_hooks';
import { currentLoop } from '../host/active-run.ts';
import { disguise, takeOver } from '../host/replace.ts';
import type { Loop } from '../loop/loop.ts';
import { nativeBinding } from '../node/bindings.ts';
import { real, realGlobal } from '../node/real.ts';

const wallTime = (loop: Loop): number => loop.epochMs + Math.floor(loop.clock.glance());

/** The virtual `Date.now()`, for the time of a file or of a response. */
export const timeStamp = (loop: Loop): number => loop.epochMs + Math.floor(loop.clock.glance(true));

const uptimeMs = (loop: Loop): number => loop.uptimeMs + loop.clock.glance();

const NS_PER_SECOND = 1_000_000_000n;
const hrtimeOriginNs = real.process.hrtime.bigint() - BigInt(Math.round(real.performanceNow() * 1e6));

function hrtimeNs(loop: Loop): bigint {
  const ms = uptimeMs(loop);
  return hrtimeOriginNs + BigInt(Math.floor(ms)) * 1_000_000n + BigInt(Math.round((ms % 1) * 1e6));
}

/** At the binding, which a reference to `process.hrtime` that was taken earlier calls too. It answers in a buffer. */
function installHrtime(): void {
  const binding = nativeBinding('process_methods');
  const parts = binding.hrtimeBuffer;
  const whole = new BigUint64Array(parts.buffer, 0, 1);
  takeOver(binding, 'hrtimeBigInt', (loop) => void (whole[0] = hrtimeNs(loop)));
  takeOver(binding, 'hrtime', (loop) => {
    const ns = hrtimeNs(loop);
    parts.set([0, Number(ns / NS_PER_SECOND), Number(ns % NS_PER_SECOND)]);
  });
}

const installUptime = (process: NodeJS.Process) => takeOver(process, 'uptime', (loop) => uptimeMs(loop) / 1000);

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

/**
 * An event takes its time from a native clock that Node has kept, and nothing tells of its making. So one that was made
 * in a run gets the virtual time at which it is first dispatched or asked, whichever comes first.
 */
function installEventTimes({ Event, EventTarget }: typeof globalThis): void {
  const times = new WeakMap<object, number>();
  const property = Object.getOwnPropertyDescriptor(Event.prototype, 'timeStamp') as { get: () => number };
  const realTimeOf = property.get;
  property.get = disguise(function (this: Event) {
    const [realMs, loop] = [realTimeOf.call(this), currentLoop()];
    const virtualMs = loop && realMs >= loop.realStartMs ? uptimeMs(loop) : undefined;
    if (virtualMs !== undefined && !times.has(this)) times.set(this, virtualMs);
    return times.get(this) ?? realMs;
  }, realTimeOf);
  Object.defineProperty(Event.prototype, 'timeStamp', property);
  takeOver(EventTarget.prototype, 'dispatchEvent', (loop, args, self, dispatch) => {
    const [event] = args;
    // Reading the clock here would count as the program's own reading.
    if (event instanceof Event && !times.has(event) && realTimeOf.call(event) >= loop.realStartMs)
      times.set(event, loop.uptimeMs + loop.clock.now);
    return Reflect.apply(dispatch, self, args);
  });
}

export function installClocks(): void {
  installEventTimes(realGlobal);
  installUserTiming(Object.getPrototypeOf(performance) as typeof performance);
  takeOver(Object.getPrototypeOf(performance) as typeof performance, 'now', uptimeMs);
  installHrtime();
  installUptime(real.process);
}

export function installRealmClocks(realm: typeof globalThis): void {
  if (realm !== realGlobal && realm.process !== real.process) installUptime(realm.process);
  installDate(realm);
  installTemporal(realm);
  installIntl(realm);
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

type Zoned = Record<`toPlain${'DateTime' | 'Date' | 'Time'}`, () => unknown>;
type Temporal = {
  Instant: { fromEpochMilliseconds(ms: number): { toZonedDateTimeISO(zone: unknown): Zoned } };
  Now: Record<string, () => unknown> & { timeZoneId(): string };
};

function installTemporal(realm: object): void {
  const { Instant, Now } = (realm as { Temporal?: Temporal }).Temporal ?? {};
  if (!Instant || !Now) return;
  const instant = (loop: Loop) => Instant.fromEpochMilliseconds(wallTime(loop));
  const zoned = (loop: Loop, [zone = Now.timeZoneId()]: unknown[]) => instant(loop).toZonedDateTimeISO(zone);
  takeOver(Now, 'instant', instant);
  takeOver(Now, 'zonedDateTimeISO', zoned);
  for (const part of ['DateTime', 'Date', 'Time'] as const)
    takeOver(Now, `plain${part}ISO`, (loop, args) => zoned(loop, args)[`toPlain${part}`]());
}

/** A formatter that is given no date reads the clock itself. */
function installIntl(realm: typeof globalThis): void {
  const { prototype } = realm.Intl.DateTimeFormat;
  takeOver(prototype, 'formatToParts', (loop, [date = wallTime(loop)], self, original) =>
    Reflect.apply(original, self, [date]),
  );
  const format = Object.getOwnPropertyDescriptor(prototype, 'format') as { get(): (date?: unknown) => string };
  takeOver(format, 'get', (_loop, _args, self, get) => {
    const bound = get.call(self);
    return (date: unknown = realm.Date.now()) => bound(date);
  });
  Object.defineProperty(prototype, 'format', format);
}
