// Node's modules take some things out of their bindings as they load. These put the model's versions in their place.
import { nativeBinding } from './bindings.ts';
import { closureVariable, rebindVariables } from './inspector.ts';
import { internalModule } from './modules.ts';
import type { NativeMethod } from './native-types.ts';
import { real } from './real.ts';
import { unsupportedNode } from './unsupported.ts';

/** Has the callback forms of `readFile` and `writeFile` use the job classes that the binding has now. */
export function rebindFileJobs(): void {
  const binding = nativeBinding('fs');
  const names = (['ReadFileJob', 'WriteFileJob'] as const).filter((name) => binding[name]);
  // Libraries wrap `readFile` and its like, and a wrapper has other variables in scope. They leave this one alone.
  const rebound = rebindVariables(
    real.process.getBuiltinModule('node:fs').unwatchFile as () => unknown,
    Object.fromEntries(names.map((name) => [name, () => binding[name]!])),
  );
  if (rebound.length < names.length) throw unsupportedNode(`node:fs does not use ${names.join(' and ')} as it did`);
}

export interface RandomSource {
  /** Whether the calling code's random values are to come from `fill`. */
  isSeeded(): boolean;
  fill(bytes: Uint8Array): void;
}

type Target = ArrayBufferView | ArrayBuffer;

/** The real job writes here in place of a seeded target. It does not keep its buffer alive, so this is never freed. */
const unusedByte = new ArrayBuffer(1);

const bytesOf = (target: Target, offset: number, size: number) =>
  ArrayBuffer.isView(target)
    ? new Uint8Array(target.buffer, target.byteOffset + offset, size)
    : new Uint8Array(target, offset, size);

/**
 * Has `crypto` and Web Crypto draw from `source`, even through functions that were kept from before. Node's own caches
 * of random bytes are passed by, so a seeded byte never reaches code outside the simulation.
 */
export function rebindRandomSource(randomFillSync: NativeMethod, source: RandomSource): void {
  const cache = closureVariable<Buffer>(randomFillSync, 'randomCache');
  const waiting = closureVariable<{ min: number; max: number; callback: () => void }[]>(
    randomFillSync,
    'asyncCachePendingTasks',
  );
  const unlessSeeded = (name: string) => {
    const uncached = closureVariable<() => string>(randomFillSync, name);
    return (cached: () => string) => () => (source.isSeeded() ? uncached() : cached());
  };
  const fills = (target: Target, offset: number, size: number): boolean => {
    const isSeeded = target !== cache && source.isSeeded();
    if (isSeeded) source.fill(bytesOf(target, offset, size));
    return isSeeded;
  };
  const rebound = rebindVariables(randomFillSync, {
    RandomBytesJob: (Job: new (mode: number, target: Target, offset: number, size: number) => object) =>
      function (mode: number, target: Target, offset: number, size: number) {
        return fills(target, offset, size) ? new Job(mode, unusedByte, 0, 1) : new Job(mode, target, offset, size);
      },
    randomFillSyncImpl: (fill: NativeMethod) => (target: Target, offset: number, size: number) =>
      fills(target, offset, size) || fill(target, offset, size),
    getBufferedUUID: unlessSeeded('getUnbufferedUUID'),
    getBufferedUUIDv7: (cached: () => string) => unlessSeeded('getUnbufferedUUIDv7')(cached),
    // The callback form of `randomInt` would use the pool or a tick, depending on what earlier runs left in the cache.
    asyncRefillRandomIntCache: (refill: () => void) => () => {
      if (!source.isSeeded()) return refill();
      for (const { min, max, callback } of waiting.splice(0))
        process.nextTick(callback, undefined, internalModule('internal/crypto/random').randomInt!(min, max));
    },
  });
  const missing = ['RandomBytesJob', 'getBufferedUUID', 'asyncRefillRandomIntCache'].find(
    (name) => !rebound.includes(name),
  );
  if (missing) throw unsupportedNode(`node:crypto has no ${missing}`);
  // `randomInt` reads its cache with this.
  cache.readUIntBE = (offset, length) => {
    if (!source.isSeeded()) return Buffer.prototype.readUIntBE.call(cache, offset, length) as number;
    const bytes = Buffer.alloc(length);
    source.fill(bytes);
    return bytes.readUIntBE(0, length);
  };
}

export { inspectorCost } from './inspector.ts';
