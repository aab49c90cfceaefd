// Random values follow the run's seed.
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { currentLoop } from '../host/active-run.ts';
import { intercept, takeOver } from '../host/replace.ts';
import type { Loop } from '../loop/loop.ts';
import { internalModule, isLoaded } from '../node/modules.ts';
import type { NativeMethod } from '../node/native-types.ts';
import { type RandomSource, rebindRandomSource } from '../node/rebinding.ts';

const generatorOf = (loop: Loop) => xoroshiro128plus(Math.imul((loop.seed ?? 0) + 1, 0x9e3779b1));

export function installRealmRandom(realm: typeof globalThis): void {
  takeOver(realm.Math, 'random', (loop) => {
    loop.coverage.randomness ??= 'Math.random()';
    return uniformFloat64(loop.local(generatorOf));
  });
}

/** A stream of its own, so that drawing from `crypto` does not change what `Math.random` gives. */
function keystreamOf({ seed }: Loop) {
  const key = Buffer.alloc(16);
  key.writeUInt32LE(seed!);
  return process.getBuiltinModule('node:crypto').createCipheriv('aes-128-ctr', key, Buffer.alloc(16));
}

const source: RandomSource = {
  isSeeded: () => currentLoop()?.seed !== undefined,
  fill(bytes) {
    const loop = currentLoop()!;
    loop.coverage.randomness ??= "crypto's random bytes";
    bytes.set(loop.local(keystreamOf).update(bytes.fill(0)));
  },
};

/** Set until `crypto` follows seeds. That takes the debugger some 15 ms, so it is put off for as long as it can be. */
let rebind: (() => void) | undefined;
let mayHaveBeenKept = false;

function followSeeds(): void {
  const pending = rebind;
  rebind = undefined;
  pending?.();
}

/** Call as a run with a seed begins. A function that was kept from before loopscope gives no warning of its use. */
export function seedKeptRandomFunctions(): void {
  if (mayHaveBeenKept) followSeeds();
}

export function installRandom(): void {
  if (!process.versions.openssl) return;
  mayHaveBeenKept = isLoaded('internal/crypto/random');
  const crypto = process.getBuiltinModule('node:crypto') as unknown as Record<string, NativeMethod>;
  const internal = internalModule('internal/crypto/random');
  const { randomFillSync } = internal;
  rebind = () => rebindRandomSource(randomFillSync!, source);
  for (const name of Object.keys(internal).filter((each) => /random/i.test(each))) {
    const isPublic = Object.getOwnPropertyDescriptor(crypto, name)?.value === internal[name];
    intercept(internal, name, (_module, _args, original) => {
      if (rebind && source.isSeeded()) followSeeds();
      return original();
    });
    if (isPublic) crypto[name] = internal[name]!;
  }
}
