import type { Finding } from '../../model/finding.ts';
import { scopeOf } from '../../model/scope.ts';
import { isoTime, now } from '../clock.ts';
import { addKnownSegment } from '../known-segments.ts';
import { SERVING_BEGAN } from '../messages.ts';
import { originAt } from '../output/records.ts';
import { FLAG, SLOT } from '../shared-state.ts';
import { readRouteLiterals } from './route-literals.ts';
import type { Service, WatchdogContext } from './service.ts';
import type { WatchedThread } from './watched-thread.ts';

const LONGEST_START_UP_MS = 60_000;
const HOLD_MS = 3000;

/**
 * Start-up lasts until the first `listen`, which a script never reaches. So the findings of a process that may be about
 * to listen are held for a moment, and a `listening` record lets a reader sort the rest.
 */
export class StartUp implements Service {
  readonly #context: WatchdogContext;
  readonly #publish: (finding: Finding, thread: WatchedThread) => void;
  #held: { finding: Finding; thread: WatchedThread; at: number }[] = [];
  #endedAtEpochMs: number | null = null;

  constructor(context: WatchdogContext, publish: (finding: Finding, thread: WatchedThread) => void) {
    this.#context = context;
    this.#publish = publish;
  }

  report(finding: Finding, thread: WatchedThread): void {
    // `run` reads its recording whole, and shows findings as they come.
    const mayHold = this.#isEarly && !this.#context.settings.underRun && thread.state.get(SLOT.mayListen) === 1;
    if (mayHold && !finding.ongoing && scopeOf(finding) === 'runtime') this.#held.push({ finding, thread, at: now() });
    else this.#release(finding, thread);
  }

  onThread(thread: WatchedThread): void {
    thread.port.on(SERVING_BEGAN, ({ listenedAt, files }) => {
      if (listenedAt !== null && this.#isEarly) this.#endedAtEpochMs = Date.parse(isoTime(listenedAt));
      this.onFlush();
      if (listenedAt !== null) this.#context.record({ type: 'listening', ...originAt(listenedAt, 0) });
      // A file that cannot be read leaves its segments masked.
      void readRouteLiterals(files, addKnownSegment)
        .catch(() => {})
        .then(() => thread.state.signal(FLAG.sourceRead));
    });
  }

  onTick(at: number): void {
    if (at - (this.#held[0]?.at ?? at) > HOLD_MS) this.onFlush();
  }

  onFlush(): void {
    for (const { finding, thread } of this.#held.splice(0)) this.#release(finding, thread);
  }

  get #isEarly(): boolean {
    return process.uptime() * 1000 < LONGEST_START_UP_MS;
  }

  #release(finding: Finding, thread: WatchedThread): void {
    const middle = Date.parse(finding.time) + finding.durationMs / 2;
    const isStartUp = thread.threadId === 0 && middle < (this.#endedAtEpochMs ?? 0) && finding.phase !== 'main';
    this.#publish(isStartUp ? { ...finding, startUp: true } : finding, thread);
  }
}
