import type { Place } from '../../model/finding.ts';
import type { Item, ItemKind, Note, Order, OutputLine, Step, Trace } from '../../model/trace.ts';

export type PoolState = {
  /** The job on each thread. */
  threads: (Item | undefined)[];
  queued: Item[];
  /** Their threads have moved on, and poll has yet to deliver them. */
  finished: Item[];
};

/** Everything that the page shows for one step: the state once that step has run. */
export type StepState = {
  trace: Trace;
  index: number;
  step: Step;
  running: Item | undefined;
  stack: Place[];
  /** In the last step of a run that was stopped, the line to blame. */
  stoppedAt: Place | undefined;
  waiting: Partial<Record<ItemKind, Item[]>>;
  pool: PoolState;
  /** What this step queued. */
  queued: Item[];
  notes: Note[];
  /** The lines of source that printed in this step. */
  printedAt: number[];
  /** How many lines of output are whole by the end of this step, and the beginnings of those that are not. */
  outputCount: number;
  unfinished: OutputLine[];
};

/** The items in queue order, timers by deadline, each with the steps through which it waits. */
export type Stays = { items: Item[]; from: Int32Array; until: Int32Array };

/** Made once for each trace, so that a step costs one pass over two arrays of numbers. */
export function staysOf(trace: Trace): Stays {
  const items = trace.items.toSorted((a, b) => (a.dueMs ?? 0) - (b.dueMs ?? 0));
  const from = new Int32Array(items.map(({ queuedAt }) => queuedAt));
  return { items, from, until: new Int32Array(items.map(({ leftAt }) => leftAt ?? trace.steps.length)) };
}

function poolAt(jobs: Item[], index: number, size: number): PoolState {
  const pool: PoolState = { threads: Array.from({ length: size }), queued: [], finished: [] };
  const started: Item[] = [];
  for (const job of jobs) (job.startedAt !== undefined && job.startedAt <= index ? started : pool.queued).push(job);
  for (const job of started.sort((a, b) => a.startedAt! - b.startedAt!)) {
    const earlier = pool.threads[job.thread!];
    if (earlier) pool.finished.push(earlier);
    pool.threads[job.thread!] = job;
  }
  return pool;
}

/** At most one line of each stream is under way, and it is the next that the stream ends. */
function unfinishedAt({ output }: Trace, outputCount: number, index: number): OutputLine[] {
  return ['stdout', 'stderr'].flatMap((name) => {
    const line = output.find(({ stream }, at) => at >= outputCount && stream === name);
    const part = line?.parts?.findLast(({ step }) => step <= index);
    return part
      ? { stream: line!.stream, text: line!.text.slice(0, part.length), step: part.step, site: part.site }
      : [];
  });
}

export function momentAt({ trace, problem }: Order, { items, from, until }: Stays, index: number): StepState {
  const step = trace.steps[index]!;
  const waiting: StepState['waiting'] = {};
  const queued: Item[] = [];
  for (let at = 0; at < items.length; at++) {
    if (from[at]! > index || until[at]! <= index) continue;
    const item = items[at]!;
    (waiting[item.kind] ??= []).push(item);
    if (item.queuedAt === index) queued.push(item);
  }
  // Close callbacks run last in, first out.
  waiting.close?.reverse();
  const countBy = (last: number) => trace.output.findLastIndex((line) => line.step <= last) + 1;
  const outputCount = countBy(index);
  const unfinished = unfinishedAt(trace, outputCount, index);
  const printed = [...trace.output.slice(countBy(index - 1), outputCount), ...unfinished];
  return {
    trace,
    index,
    step,
    running: trace.items[step.item ?? -1],
    stack: (step.stack ?? []).map((site) => trace.sites[site]!),
    stoppedAt: index === trace.steps.length - 1 ? problem?.site : undefined,
    waiting,
    pool: poolAt(waiting.pool ?? [], index, trace.poolSize),
    queued,
    notes: trace.notes.filter((note) => note.step === index),
    printedAt: printed.flatMap((line) => (line.step === index ? (line.site ?? []) : [])),
    outputCount,
    unfinished,
  };
}
