import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Item, ItemKind } from '../../model/trace.ts';
import type { OrderData } from './data.ts';
import type { Moment } from './moment.ts';
import { formatTime, whereQueued } from './words.ts';

const MOST_ITEMS = 4;
const MOST_THREADS = 8;
const RARE_QUEUES: [ItemKind, string][] = [
  ['message', 'Messages'],
  ['pending', 'Pending'],
  ['close', 'Closing'],
];

type Props = { moment: Moment; data: OrderData };

function Chip({ item, moment: { trace, index, step }, data }: Props & { item: Item }) {
  const { dueMs } = item;
  return (
    <span class={item.queuedAt === index ? 'chip fresh' : 'chip'}>
      {item.queuedAt === index && <b title="Queued in this step">+</b>} {trace.texts[item.label]}{' '}
      <span class="muted">{whereQueued(item, trace, data)}</span>{' '}
      {dueMs !== undefined && (
        <b>
          {dueMs <= step.timeMs ? 'due since' : 'at'} {formatTime(dueMs)}
        </b>
      )}
    </span>
  );
}

function Queue({ name, children }: { name: string; children: ComponentChildren }) {
  return (
    <div class="queue" data-queue={name}>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

export function Queues({ moment, data }: Props) {
  const { waiting, pool, trace } = moment;
  const kinds = useMemo(() => new Set(trace.items.map(({ kind }) => kind)), [trace]);
  const chip = (item: Item) => <Chip {...{ item, moment, data }} />;
  const queue = (name: string, items: Item[] = []) => (
    <Queue name={name}>
      {items.length === 0 && <span class="muted empty">empty</span>}
      {items.slice(0, MOST_ITEMS).map(chip)}
      {items.length > MOST_ITEMS && (
        <span class="empty">and {(items.length - MOST_ITEMS).toLocaleString('en')} more</span>
      )}
    </Queue>
  );
  const unlisted = pool.threads.slice(MOST_THREADS);
  return (
    <section class="panel queues" aria-label="Queues">
      <h2 class="label">After every callback</h2>
      <dl>
        {queue('Ticks', waiting.tick)}
        {queue('Microtasks', waiting.microtask)}
      </dl>
      <h2 class="label">In their phase</h2>
      <dl>
        {queue('Timers', waiting.timer)}
        {queue('Immediates', waiting.immediate)}
        {RARE_QUEUES.map(([kind, name]) => kinds.has(kind) && queue(name, waiting[kind]))}
      </dl>
      <h2 class="label">Off the loop, until poll</h2>
      <dl>
        <Queue name="Pool threads">
          <ol class="threads">
            {pool.threads.slice(0, MOST_THREADS).map((job, thread) => (
              <li key={thread} class={job ? 'busy' : ''}>
                <b>{thread + 1}</b> {job ? chip(job) : <span class="muted">idle</span>}
              </li>
            ))}
          </ol>
          {unlisted.length > 0 && `and ${unlisted.length} more, ${unlisted.filter(Boolean).length} of them busy`}
        </Queue>
        {queue('Pool queue', pool.queued)}
        {pool.finished.length > 0 && queue('Finished', pool.finished)}
        {queue('Kernel', waiting.kernel)}
      </dl>
    </section>
  );
}
