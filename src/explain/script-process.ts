import { type ChildProcess } from 'node:child_process';
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { withTemporaryFolder } from './guard.ts';
import { CHANNEL_FD, failure, type RunRequest, type RunResult, type ScriptSettings } from './protocol.ts';
import { NODE_FLAGS, type Scratch, scriptEnvironment } from './scratch.ts';

/** Modules that were loaded are never freed. */
const RUNS_PER_PROCESS = 3000;
/** A watchdog thread slows each start, so a process gets one only after a run has taken this long. */
const PATIENCE_MS = 1500;
const WATCHDOG_GRACE_MS = 5000;
const HEAP_MB = 2048;

interface Pending {
  readonly request: RunRequest;
  readonly resolve: (result: RunResult) => void;
}

/** Runs schedules in a child process, and replaces that process whenever it has to. */
export class ScriptProcess {
  /** Whether one process may run the script more than once. */
  reusesProcess: boolean;
  readonly #settings: ScriptSettings;
  readonly #scratch: Scratch;
  readonly #pending: Pending[] = [];
  #child: ChildProcess | undefined;
  #sentCount = 0;
  #runCount = 0;
  #withWatchdog: boolean;
  #alarm: NodeJS.Timeout | undefined;

  constructor(settings: ScriptSettings, scratch: Scratch) {
    this.#settings = settings;
    this.#scratch = scratch;
    // Standard input can be read only once.
    this.reusesProcess = settings.stdin === undefined;
    // A run with side effects is never cut short only to be tried again.
    this.#withWatchdog = hasSideEffects(settings);
  }

  run(request: RunRequest): Promise<RunResult> {
    return new Promise((resolve) => {
      this.#pending.push({ request, resolve });
      this.#send();
    });
  }

  /** The next run gets a new process. */
  retire(): void {
    clearTimeout(this.#alarm);
    this.#alarm = undefined;
    if (this.#child) this.#scratch.kill(this.#child);
    this.#child = undefined;
    this.#sentCount = this.#runCount = 0;
  }

  #send(): void {
    const window = this.reusesProcess ? this.#pending.length : Math.min(1, this.#pending.length);
    for (; this.#sentCount < window; this.#sentCount++) {
      this.#child ??= this.#spawn();
      (this.#child.stdio[CHANNEL_FD] as Duplex).write(`${JSON.stringify(this.#pending[this.#sentCount]!.request)}\n`);
    }
    if (window === 0) return;
    const { timeoutMs = this.#settings.timeoutMs } = this.#pending[0]!.request;
    const patienceMs = Math.min(timeoutMs, PATIENCE_MS);
    this.#alarm ??= setTimeout(() => this.#overdue(), this.#withWatchdog ? timeoutMs + WATCHDOG_GRACE_MS : patienceMs);
  }

  #spawn(): ChildProcess {
    const folder = mkdtempSync(join(this.#scratch.folder, 'run-'));
    const temporary = join(folder, 'tmp');
    mkdirSync(temporary);
    const files = ['stdout', 'stderr'].map((name) => openSync(join(folder, name), 'a+'));
    const allow = withTemporaryFolder(this.#settings.allow, temporary);
    const settings = JSON.stringify({ ...this.#settings, allow, withWatchdog: this.#withWatchdog });
    const program = join(import.meta.dirname, 'explain-run.cjs');
    const child = this.#scratch.spawn([`--max-old-space-size=${HEAP_MB}`, ...NODE_FLAGS, program, settings], {
      env: scriptEnvironment(temporary),
      stdin: this.#settings.stdin,
      stdio: [...files, 'pipe'],
    });
    files.forEach((file) => closeSync(file));
    const channel = (child.stdio[CHANNEL_FD] as Duplex).on('error', () => {});
    createInterface(channel)
      .on('error', () => {})
      .on('line', (line) => child === this.#child && line.endsWith('}') && this.#settle(JSON.parse(line) as RunResult));
    child.on('close', (code, signal) => {
      if (child === this.#child) this.#died(signal ?? `code ${code}`, readFileSync(join(folder, 'stderr'), 'utf8'));
    });
    return child;
  }

  #settle(result: RunResult): void {
    clearTimeout(this.#alarm);
    this.#alarm = undefined;
    this.#sentCount--;
    this.#pending.shift()?.resolve(result);
    if (result.isLast || !this.reusesProcess || ++this.#runCount >= RUNS_PER_PROCESS) this.retire();
    this.#send();
  }

  #overdue(): void {
    if (this.#withWatchdog) {
      const message =
        'The script is stuck in a call that cannot be interrupted. Take that call out, or raise --timeout.';
      return this.#settle(failure({ code: 'LOOPSCOPE_ENDLESS_LOOP', message }));
    }
    this.#withWatchdog = true;
    this.retire();
    this.#send();
  }

  #died(how: string, stderr: string): void {
    const message = /heap out of memory|invalid size error/.test(stderr)
      ? `The script ran out of memory (${HEAP_MB} MB). Look for a loop that never stops adding to something.`
      : `The script's process ended abruptly (${how}). Run it with node itself to see why.`;
    this.#settle({
      ...failure({ code: 'LOOPSCOPE_CRASHED', message }),
      stderr: stderr.trim().split('\n').slice(0, 20),
    });
  }
}

export const hasSideEffects = ({ allow }: ScriptSettings): boolean =>
  [allow.writes, allow.childProcesses, allow.connections].some((granted) =>
    Array.isArray(granted) ? granted.length > 0 : granted,
  );
