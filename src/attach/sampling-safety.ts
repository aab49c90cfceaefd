import { safePeriodFor } from '../monitor/host/native-code.ts';
import { environmentVariable, readProc } from './proc.ts';

const loadedAddOns = (pid: number) => new Set(readProc(pid, 'maps').match(/\/.*\.node$/gm));

function sleepsInNativeCode(pid: number, addOn: string): boolean {
  try {
    return safePeriodFor(`/proc/${pid}/root${addOn}`) > 0;
  } catch {
    return true;
  }
}

/**
 * Each sample is a signal, which cuts short a sleep in native code, as SQLite's wait for a lock. Such a process is
 * explained from stacks alone, unless it is spinning and so not asleep.
 */
export function isSafeToSample(pid: number, usesSqlite: boolean, isSpinning: boolean): boolean {
  return isSpinning || !(usesSqlite || [...loadedAddOns(pid)].some((addOn) => sleepsInNativeCode(pid, addOn)));
}

/** Recompiling goes through V8's coverage, and would wipe out counts that someone else is taking. */
export const mayRecompile = (pid: number): boolean => !environmentVariable(pid, 'NODE_V8_COVERAGE');
