import type { ChildProcess } from 'node:child_process';
import { Option } from 'commander';
import { descendantsOf, isRunning } from '../attach/proc.ts';
import type { Origin } from '../model/finding.ts';
import type { Pending } from '../model/pending.ts';
import type { Recording, RecordingRecord } from '../model/recording.ts';
import { pendingText, unansweredText } from '../report/pending-text.ts';
import type { Paint } from '../report/terminal-text.ts';
import { secondsUpTo } from './seconds.ts';

/** As `timeout` of GNU coreutils exits. */
export const TIMED_OUT_STATUS = 124;
const MAX_TIMEOUT_SECONDS = 1_000_000;
const KILL_AFTER_MS = 3000;
const SAY_UNANSWERED_AFTER_MS = 5000;
/** Ctrl-C reaches the command too, which may begin to shut down before this process hears of it. */
const SIGNAL_LAG_MS = 100;
/** A process that has written nothing for this long has been killed, or is stuck. */
const SILENT_MS = 2500;
const INTERRUPTIONS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export const timeoutOption = (): Option =>
  new Option('--timeout <seconds>', 'end the command after this long, and say what held it open').argParser(
    secondsUpTo(MAX_TIMEOUT_SECONDS),
  );

const processKey = ({ hostname, pid }: Origin) => `${hostname}/${pid}`;

/** Says why the command of `run` would not end, or ended too soon. */
export class ExitExplanation {
  hasTimedOut = false;
  readonly #timeoutSeconds: number | undefined;
  readonly #paint: Paint;
  /** Each thread's latest records, oldest first. */
  readonly #history = new Map<string, Pending[]>();
  readonly #lastHeardAt = new Map<string, number>();
  readonly #saidRoutes = new Set<string>();
  #interruptedAt: number | undefined;

  constructor(timeoutSeconds: number | undefined, paint: Paint) {
    this.#timeoutSeconds = timeoutSeconds;
    this.#paint = paint;
  }

  watch(child: ChildProcess): void {
    const interrupted = () => void (this.#interruptedAt = Date.now());
    for (const signal of INTERRUPTIONS) process.on(signal, interrupted);
    const seconds = this.#timeoutSeconds;
    const timer = seconds === undefined ? undefined : setTimeout(() => this.#end(child), seconds * 1000).unref();
    child.on('exit', (_status, endedBy) => {
      // The command's end can be heard before the signal that caused it.
      if (INTERRUPTIONS.some((signal) => signal === endedBy)) this.#interruptedAt ??= Date.now();
      clearTimeout(timer);
      for (const signal of INTERRUPTIONS) process.off(signal, interrupted);
    });
  }

  /** What to print at once: each route that has left a request unanswered for long, the first time. */
  textFor(record: RecordingRecord): string | null {
    if (record.type === 'window' || record.type === 'pending') {
      const lengthMs = record.type === 'window' ? record.durationMs : 0;
      this.#lastHeardAt.set(processKey(record), Date.parse(record.time) + lengthMs);
    }
    if (record.type !== 'pending') return null;
    const key = `${processKey(record)}/${record.threadId}`;
    const earlier = this.#history.get(key) ?? [];
    this.#history.set(key, [...earlier.slice(this.#interruptedAt === undefined ? -4 : -1000), record]);
    const fresh = record.requests.filter(
      ({ route, waitedMs }) => waitedMs >= SAY_UNANSWERED_AFTER_MS && !this.#saidRoutes.has(route),
    );
    for (const { route } of fresh) this.#saidRoutes.add(route);
    const lines = fresh.map(
      (request) => `${this.#paint('red', 'loopscope:')} ${unansweredText(request, process.cwd())}`,
    );
    return lines.join('\n') || null;
  }

  finalText({ pending, headers, findings }: Recording): string {
    const silent = pending.map((each) => ({ ...each, holders: [], requests: [] }));
    const stuck = new Set(findings.filter(({ ongoing, threadId }) => ongoing && threadId === 0).map(processKey));
    const held = this.#whenInterrupted().filter((each) => !stuck.has(processKey(each)));
    const timedOut = `loopscope: The command was still running after ${this.#timeoutSeconds} s, and was ended. [LOOPSCOPE_TIMEOUT]`;
    return [
      this.hasTimedOut && timedOut,
      pendingText(held, headers, 'was', this.#paint),
      // A program that is told to stop may well leave awaits behind.
      this.#interruptedAt === undefined && pendingText(silent, headers, 'was', this.#paint),
    ]
      .filter(Boolean)
      .join('\n');
  }

  #whenInterrupted(): Pending[] {
    const at = this.#interruptedAt;
    if (at === undefined) return [];
    return [...this.#history.values()].flatMap((records) => {
      const record = records.findLast(({ time }) => Date.parse(time) <= at - SIGNAL_LAG_MS) ?? (records[0] as Pending);
      if (at - (this.#lastHeardAt.get(processKey(record)) ?? 0) > SILENT_MS) return [];
      const sinceMs = Math.max(0, at - Date.parse(record.time));
      const requests = record.requests.map((request) => ({ ...request, waitedMs: request.waitedMs + sinceMs }));
      return { ...record, requests, awaits: [] };
    });
  }

  /** A launcher or a shell may not pass the signal on, so whatever it leaves behind is ended too. */
  #end(child: ChildProcess): void {
    this.hasTimedOut = true;
    this.#interruptedAt = Date.now();
    const below = descendantsOf(child.pid ?? -1);
    const endBelow = (signal: NodeJS.Signals) => {
      for (const each of below.filter(isRunning)) {
        try {
          process.kill(each.pid, signal);
        } catch {
          // It has just ended, or is now another user's.
        }
      }
    };
    const deadline = Date.now() + KILL_AFTER_MS;
    const poll = setInterval(() => {
      const isOver = (child.exitCode ?? child.signalCode) !== null && !below.some(isRunning);
      if (!isOver && Date.now() < deadline) return;
      clearInterval(poll);
      child.kill('SIGKILL');
      endBelow('SIGKILL');
    }, 20);
    child.once('exit', () => endBelow('SIGTERM')).kill('SIGTERM');
  }
}
