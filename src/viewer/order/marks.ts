// Which lines of source a step points at. The Order page's listing and the editor of `learn` both show these.
import type { Place } from '../../model/finding.ts';
import type { ItemKind } from '../../model/trace.ts';
import type { StepState } from './moment.ts';

/** `here` is the running line, `ran` another that the step did something on, and `failed` the line of an error. */
export type Mark = { kind: 'here' | 'ran' | 'failed'; note: string };

const QUEUES: Partial<Record<ItemKind, string>> = {
  tick: '+ tick',
  microtask: '+ microtask',
  timer: '+ timer',
  immediate: '+ immediate',
  pool: '+ pool job',
  kernel: '+ kernel I/O',
  message: '+ message',
  pending: '+ pending',
  close: '+ close',
};

/** The line that says most about a step, and what to call it. A callback that left no stack has only its origin. */
function focusOf({
  stoppedAt,
  stack,
  running,
  step,
  notes,
  trace: { sites },
}: StepState): [Place | undefined, string?] {
  const unsettled = notes.find(({ kind }) => kind === 'unsettled')?.site;
  if (stoppedAt) return [stoppedAt, 'stopped here'];
  if (step.error !== undefined) return [sites[step.error], 'uncaught error'];
  if (unsettled !== undefined) return [sites[unsettled], 'never resumes'];
  if (stack[0]) return [stack[0]];
  if (step.listener !== undefined) return [sites[step.listener], 'its listener'];
  const resumes = running?.job === 'await' || running?.job === 'generator';
  return [sites[running?.site ?? -1], resumes ? 'resumes here' : 'scheduled it'];
}

export const runningSite = (moment: StepState): Place | undefined => focusOf(moment)[0];

/** By line number. */
export function marksIn(file: string, moment: StepState): Map<number, Mark> {
  const notes = new Map<number, Set<string>>();
  const add = (site: Place | undefined, note: string | undefined) => {
    if (site?.file === file) notes.set(site.line, (notes.get(site.line) ?? new Set<string>()).add(note ?? ''));
  };
  const { sites } = moment.trace;
  const [focus, role] = focusOf(moment);
  add(focus, role);
  for (const site of moment.printedAt) add(sites[site], 'prints');
  for (const item of moment.queued) add(sites[item.site ?? -1], QUEUES[item.kind]);
  return new Map(
    [...notes].map(([line, texts]) => [
      line,
      {
        kind: focus?.file === file && focus.line === line ? 'here' : 'ran',
        note: [...texts].filter(Boolean).join(', ') || 'running',
      },
    ]),
  );
}
