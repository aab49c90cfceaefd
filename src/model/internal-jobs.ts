import { itemAt, type Trace } from './trace.ts';

/** For each step, its number once Node's own jobs are left out. Such a job gets the number of the step before it. */
export function stepsWithoutInternalJobs(trace: Trace): number[] {
  let kept = -1;
  return trace.steps.map((_, step) => (itemAt(trace, step)?.internal ? Math.max(0, kept) : ++kept));
}

/**
 * The trace as most readers want it. Node queues ticks and microtasks of its own, even for `console.log`. Here they are
 * no steps, and what one of them did counts as part of the step before it.
 */
export function withoutInternalJobs(trace: Trace): Trace {
  if (!trace.items.some(({ internal }) => internal)) return trace;
  const numbers = stepsWithoutInternalJobs(trace);
  const renumber = (step: number) => numbers[step] ?? numbers.at(-1)! + 1;
  const optional = (step: number | undefined) => (step === undefined ? undefined : renumber(step));
  const moved = <T extends { step: number }>(each: T): T => ({ ...each, step: renumber(each.step) });
  const items = trace.items.filter(({ internal }) => !internal);
  const indexes = new Map(items.map((item, index) => [item, index]));
  return {
    ...trace,
    items: items.map((item) => ({
      ...item,
      queuedAt: renumber(item.queuedAt),
      leftAt: optional(item.leftAt),
      startedAt: optional(item.startedAt),
    })),
    steps: trace.steps.flatMap((step, at) => {
      const item = itemAt(trace, at);
      return item?.internal ? [] : { ...step, item: item && indexes.get(item) };
    }),
    output: trace.output.map((line) => ({ ...moved(line), parts: line.parts?.map(moved) })),
    notes: trace.notes.map(moved),
    decisions: trace.decisions.map(moved),
  };
}
