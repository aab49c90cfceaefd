import { nameOf } from '../../model/item-name.ts';
import type { Table } from '../../model/table.ts';
import type { Item, Trace } from '../../model/trace.ts';
import type { Lineage, Provenance } from './lineage.ts';
import type { QueuedJob } from './queue-watcher.ts';

/** Stands in a text for an entry's name, since its call number is known only once the run is over. */
const NAME_MARK = /\uE000(\d+)\uE001/g;

/** An item in the making. */
export interface Entry {
  readonly index: number;
  readonly item: Omit<Item, 'label' | 'key' | 'site'>;
  readonly origin: Provenance;
  readonly job?: QueuedJob;
  label?: string;
  queuedMs?: number;
}

/** A trace as it was recorded: its steps point at entries, and its texts hold marks in place of names. */
type DraftTrace = Omit<Trace, 'texts' | 'sites' | 'items'> & {
  entries: Entry[];
  texts: Table<string>;
  lineage: Lineage;
};

/** Names each entry, and puts them in the order in which they were queued. */
export function assembleTrace({ entries, texts, lineage, ...draft }: DraftTrace): Trace {
  const lastStep = Math.max(0, draft.steps.length - 1);
  const labels = entries.map((entry) => texts.indexOf(labelOf(entry)));
  const numbers = lineage.numberCalls(new Map(entries.map(({ origin, index }) => [origin, labels[index]!])));
  const items = entries.map(({ item, origin, index }): Item => {
    const { key, site, continues } = origin;
    return { ...item, label: labels[index]!, key, site, ...numbers.get(continues ?? origin) };
  });
  const tables = { texts: texts.values, sites: lineage.sites.values };
  const named = (text: string) => text.replace(NAME_MARK, (_, index: string) => nameOf(tables, items[Number(index)]!));
  // A job becomes an entry as it runs, and each queue runs in order, so a stable sort gives the order of queueing.
  const queued = items.filter(({ queuedAt }) => queuedAt >= 0).sort((a, b) => a.queuedAt - b.queuedAt);
  const indexes = new Map(queued.map((item, index) => [item, index]));
  return {
    texts: tables.texts.map(named),
    sites: tables.sites,
    items: queued,
    steps: draft.steps.map((step) => ({ ...step, item: indexes.get(items[step.item ?? -1]!) })),
    output: draft.output,
    notes: draft.notes.map((note) => ({ ...note, text: named(note.text) })),
    decisions: draft.decisions.map(({ step, question, answer, ordinaryAnswer }) => ({
      step: Math.min(step, lastStep),
      question: named(question),
      answer: named(answer),
      ordinaryAnswer: ordinaryAnswer && named(ordinaryAnswer),
    })),
    poolSize: draft.poolSize,
    omittedSteps: draft.omittedSteps,
  };
}

export const markOf = ({ index }: Entry): string => `\uE000${index}\uE001`;

/** A job of Node's own is named after the call that it works for. */
function labelOf({ label, job, item, origin: { api } }: Entry): string {
  if (label !== undefined) return label;
  const { name, owner, kind } = job!;
  if (owner === 'user' || (!item.internal && (!owner || name.job === 'thenable'))) return name.label;
  if (item.internal) return `Node's ${name.job === 'await' ? 'await' : kind}${api ? ` for ${api}` : ''}`;
  return api ? `a callback of ${api}` : `a callback that Node deferred with a ${kind}`;
}
