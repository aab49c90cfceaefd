import { appendFileSync, constants } from 'node:fs';
import { messageOf } from '../../model/errors.ts';
import { PHASES, type Place, QUEUES } from '../../model/finding.ts';
import { shortPath } from '../../model/format.ts';
import type { ProcessInfo } from '../messages.ts';
import { warn } from '../warn.ts';
import { unpackDetail } from './messages.ts';
import type { Timeline } from './timeline.ts';

/** About 200 MB, which Perfetto still opens in a browser. */
const MAX_CALLBACKS = 1_000_000;

/** Never creates the file: once it is gone, the run has ended. */
const APPEND = (constants.O_WRONLY | constants.O_APPEND) as unknown as string;

export type TraceNames = {
  types: string[];
  routeOf: (id: number) => string | null;
  lineOf: (origin: number) => Place | null;
};

const microseconds = (ms: number) => Math.round(ms * 1e4) / 10;

/** Appends one thread's callbacks to a file in Chrome's trace event format, which several processes can share. */
export class TraceWriter {
  readonly #file: string;
  readonly #cwd: string;
  readonly #thread: { pid: number; tid: number };
  readonly #maxCallbacks: number;
  #next = 0;
  #written = 0;

  constructor(file: string, { title, cwd }: ProcessInfo, threadId: number, maxCallbacks = MAX_CALLBACKS) {
    this.#maxCallbacks = maxCallbacks;
    this.#file = file;
    this.#cwd = cwd;
    // Perfetto takes thread 0 for the kernel's idle task.
    this.#thread = { pid: process.pid, tid: process.pid + threadId };
    this.#append([
      { ph: 'M', name: 'process_name', args: { name: title } },
      { ph: 'M', name: 'thread_name', args: { name: threadId === 0 ? 'event loop' : `worker ${threadId}` } },
    ]);
  }

  write(timeline: Timeline, until: number, { types, routeOf, lineOf }: TraceNames): void {
    const events: object[] = [];
    const note = (name: string, index: number) =>
      events.push({ ph: 'i', s: 't', name, ts: microseconds(timeline.at(index).from) });
    if (this.#next < timeline.oldest && this.#written < this.#maxCallbacks) {
      note(`${timeline.oldest - this.#next} callbacks came too fast to be traced`, timeline.oldest);
      this.#next = timeline.oldest;
    }
    for (; this.#next < until && this.#written < this.#maxCallbacks; this.#next++) {
      const { from, to, request, origin, detail } = timeline.at(this.#next);
      const { type, phase, queue } = unpackDetail(detail);
      const route = routeOf(timeline.routeOf(request));
      const line = lineOf(origin);
      const callback = QUEUES[queue] ?? types[type - 1] ?? 'callback';
      events.push({
        ph: 'X',
        name: route ?? callback,
        cat: PHASES[phase] ?? 'unknown',
        ts: microseconds(from),
        dur: Math.round((microseconds(to) - microseconds(from)) * 10) / 10,
        args: {
          phase: PHASES[phase],
          callback,
          ...(route && { route, request }),
          ...(line && { askedAt: `${shortPath(line.file, this.#cwd)}:${line.line}` }),
        },
      });
      if (++this.#written === this.#maxCallbacks) {
        note(`The trace ends here, after ${this.#maxCallbacks} callbacks`, this.#next);
        warn(
          'LOOPSCOPE_TRACE_FULL',
          `The trace ends after ${this.#maxCallbacks} callbacks. Trace a shorter run to see later ones.`,
        );
      }
    }
    this.#append(events);
  }

  #append(events: object[]): void {
    if (events.length === 0) return;
    try {
      appendFileSync(
        this.#file,
        events.map((event) => `,\n${JSON.stringify({ ...event, ...this.#thread })}`).join(''),
        { flag: APPEND },
      );
    } catch (error) {
      warn(
        'LOOPSCOPE_UNWRITABLE',
        `The trace is incomplete (${messageOf(error)}). Make room, or trace to another file.`,
      );
    }
  }
}
