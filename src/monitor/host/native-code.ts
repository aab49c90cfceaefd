import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { packageOf } from '../../model/format.ts';
import { UNSAMPLED, SPARSE_MS } from '../sampling.ts';
import { guarded } from '../warn.ts';
import { requiredFiles, watchBindings } from './loaded-modules.ts';
import { dynamicSymbolNames } from './elf-imports.ts';
import { wrapMethod } from './wrap-method.ts';

const SQLITE = /sqlite|sqlcipher|libsql|turso|webstorage/i;
/** These can call any function of the system. */
const FOREIGN_CALLS = /\b(?:koffi|ffi)(?:\b|_)/i;
/** The calls that a signal ends early whatever its handler asks for: see signal(7). */
const INTERRUPTIBLE = `sleep usleep nanosleep clock_nanosleep thrd_sleep pause poll ppoll __poll_chk select pselect
  epoll_wait epoll_pwait sem_timedwait sigtimedwait semop msgrcv`.split(/\s+/);
/** A small add-on that waits does so for its JavaScript caller. A large one is a library, which waits on its own threads. */
const SMALL_ADD_ON_BYTES = 256 * 1024;

const periodByName = (name: string) => (FOREIGN_CALLS.test(name) ? UNSAMPLED : SQLITE.test(name) ? SPARSE_MS : 0);

/** The shortest sampling period that is safe for a thread which has loaded this add-on. */
export function safePeriodFor(addOn: string): number {
  const byName = periodByName(`${packageOf(addOn) ?? ''} ${basename(addOn)}`);
  const names = byName > 0 ? null : dynamicSymbolNames(addOn);
  if (!names) return byName;
  const uses = (symbol: string) => names.includes(`\0${symbol}\0`);
  if (statSync(addOn).size < SMALL_ADD_ON_BYTES && INTERRUPTIBLE.some(uses)) return UNSAMPLED;
  // Few programs but SQLite need these three. Hardly any caller of `usleep` sleeps again after a signal.
  const holdsSqlite = names.includes('\0sqlite3_') || ['nanosleep', 'fchown', 'utimes'].every(uses);
  return holdsSqlite || uses('usleep') ? SPARSE_MS : 0;
}

/** Gives the safe sampling period for each piece of native code on this thread, before any call to it. */
export function watchNativeCode(onPeriod: (safeMs: number) => void): () => void {
  if (process.platform === 'win32') return () => {};
  const onAddOn = (file: string) => {
    try {
      onPeriod(safePeriodFor(file));
    } catch {
      // Node is about to fail on the same file, with an error of its own.
    }
  };
  for (const file of requiredFiles()) if (file.endsWith('.node')) onAddOn(file);
  const undo = [
    watchBindings(guarded((name) => onPeriod(periodByName(name)))),
    wrapMethod(process, 'dlopen', (call, [, file]) => {
      onAddOn(String(file));
      return call();
    }),
  ];
  return () => {
    for (const restore of undo) restore();
  };
}
