import { readdirSync, readFileSync, statSync } from 'node:fs';
import { DEFAULT_POOL_THREADS } from '../diagnose/pool.ts';

const TASKS = '/proc/self/task';
/** Node's own: the main thread, five for V8, one for the inspector's signal, and the watchdog. */
const THREADS_AT_START = 8;
const [uvMajor = 0, uvMinor = 0] = process.versions.uv.split('.').map(Number);
const hasNames = uvMajor > 1 || uvMinor >= 50;

/** Counts the pool's threads without starting them. Only Linux tells. */
export class PoolThreads {
  #links = 0;
  #names: string[] = [];

  /** 0 until the pool has started. Before libuv 1.50 its threads have no name, and are those that nothing else explains. */
  count(workerThreads: number): number {
    const names = this.#readNames();
    if (hasNames) return names.filter((name) => name === 'libuv-worker').length;
    const unexplained = names.filter((name) => !/^v8:|^V8 /.test(name)).length - THREADS_AT_START - workerThreads;
    return unexplained >= DEFAULT_POOL_THREADS ? unexplained : 0;
  }

  get canCount(): boolean {
    return this.#names.length > 0;
  }

  get isExact(): boolean {
    return hasNames;
  }

  #readNames(): string[] {
    try {
      const { nlink } = statSync(TASKS);
      // A thread names itself just after it starts, so a new count is read twice.
      if (nlink !== this.#links)
        this.#names = readdirSync(TASKS).map((task) => readFileSync(`${TASKS}/${task}/comm`, 'latin1').trim());
      this.#links = Math.abs(this.#links) === nlink ? nlink : -nlink;
    } catch {
      // There is no /proc, or a thread has just ended.
    }
    return this.#names;
  }
}
