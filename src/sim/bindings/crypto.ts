import { currentLoop } from '../host/active-run.ts';
import { intercept, takeOver } from '../host/replace.ts';
import type { Latency } from '../loop/io.ts';
import type { Loop } from '../loop/loop.ts';
import { nativeBinding } from '../node/bindings.ts';
import type { NativeMethod } from '../node/native-types.ts';
import { direct } from '../node/queues.ts';
import { noteRealJob } from '../node/real-work.ts';
import { forReal } from '../node/real.ts';
import { holdCallback } from './native.ts';

type CryptoJob = { ondone?: NativeMethod };

const between = (minMs: number, maxMs: number): Latency => ({ minMs, maxMs });

/** What the jobs are to their callers, and how long they take by nature, from a fast machine to a slow one. */
const JOBS: Readonly<Record<string, { code: string; cost?: Latency }>> = {
  PBKDF2Job: { code: 'crypto.pbkdf2', cost: between(0, 500) },
  ScryptJob: { code: 'crypto.scrypt', cost: between(0, 500) },
  Argon2Job: { code: 'crypto.argon2', cost: between(0, 500) },
  HKDFJob: { code: 'crypto.hkdf' },
  RandomBytesJob: { code: 'crypto.randomBytes' },
  RandomPrimeJob: { code: 'crypto.generatePrime', cost: between(0, 2000) },
  CheckPrimeJob: { code: 'crypto.checkPrime', cost: between(0, 200) },
  SecretKeyGenJob: { code: 'crypto.generateKey' },
  RsaKeyPairGenJob: { code: 'crypto.generateKeyPair', cost: between(1, 2000) },
  DsaKeyPairGenJob: { code: 'crypto.generateKeyPair', cost: between(1, 2000) },
  DhKeyPairGenJob: { code: 'crypto.generateKeyPair', cost: between(0, 2000) },
  SignJob: { code: 'crypto.sign or verify', cost: between(0, 10) },
};

function costOfPbkdf2([, , iterations, keyBytes]: unknown[]): Latency {
  const rounds = (digestBytes: number) => Number(iterations) * Math.ceil(Number(keyBytes) / digestBytes);
  return between(rounds(64) * 5e-5, rounds(20) * 2e-3);
}

function costOfScrypt([, , , options]: unknown[]): Latency {
  const given = (typeof options === 'object' ? (options ?? {}) : {}) as Record<string, number | undefined>;
  const blocks =
    (given.N ?? given.cost ?? 16_384) * (given.r ?? given.blockSize ?? 8) * (given.p ?? given.parallelization ?? 1);
  return between(blocks * 1e-4, blocks * 1.5e-3);
}

/** A job hides its arguments, so the public function that is making one leaves its estimate here. */
let estimate: Latency | undefined;

function submit(loop: Loop, name: string, job: CryptoJob, start: () => unknown): Promise<unknown> | undefined {
  const { code = `crypto (${name.slice(0, -'Job'.length)})`, cost } = JOBS[name] ?? {};
  const request = { code, io: 'crypto', cost: estimate ?? cost } as const;
  // The real job starts now, so that jobs which overlap in the model also overlap on real threads.
  if (job.ondone) {
    const outcome = holdCallback(job, 'ondone', start);
    loop.pool.submit({ ...request, work: () => outcome, done: (_error, results) => job.ondone!(...results) });
    return undefined;
  }
  // Without `ondone` the job is synchronous, or from Node 26 one of Web Crypto's, which gives a promise.
  const result = forReal(start);
  if (!(result instanceof Promise)) return result as undefined;
  void forReal(() => result.catch(() => {}));
  return new Promise((resolve, reject) =>
    loop.pool.submit({
      ...request,
      work: () => direct(result),
      done: (error, value) => (error ? reject(error) : resolve(value)),
    }),
  );
}

/** Every asynchronous function of `crypto` and Web Crypto is one job of the pool. */
export function installCrypto(): void {
  if (!process.versions.openssl) return;
  for (const [name, Job] of Object.entries(nativeBinding('crypto'))) {
    if (!name.endsWith('Job') || !Job.prototype) continue;
    intercept<CryptoJob>(Job.prototype, 'run', (job, _args, start) => {
      const loop = currentLoop();
      if (loop && /Gen|RandomPrime/.test(name)) loop.coverage.randomness ??= "OpenSSL's own random source";
      if (!loop) noteRealJob();
      return loop ? submit(loop, name, job, start) : start();
    });
  }
  const crypto = process.getBuiltinModule('node:crypto');
  for (const [name, costOf] of [
    ['pbkdf2', costOfPbkdf2],
    ['scrypt', costOfScrypt],
  ] as const) {
    takeOver(crypto, name, (_loop, args, self, original) => {
      try {
        estimate = costOf(args);
        return Reflect.apply(original, self, args);
      } finally {
        estimate = undefined;
      }
    });
  }
}
