import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Item, ItemKind } from '../../model/trace.ts';
import type { OrderData } from './data.ts';
import type { StepState } from './moment.ts';
import { formatTime, whereQueued } from './words.ts';

const MOST_ITEMS = 4;
const MORE_ITEMS = 100;
const MOST_THREADS = 8;
const RARE_QUEUES: [ItemKind, string][] = [
  ['message', 'Messages'],
  ['pending', 'Pending'],
  ['close', 'Closing'],
];

type Props = { moment: StepState; data: OrderData };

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

function Queue({ name, isEmpty, children }: { name: string; isEmpty: boolean; children: ComponentChildren }) {
  return (
    <div class={isEmpty ? 'queue vacant' : 'queue'} data-queue={name}>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

/** The head of a long list, and a button that opens more of it. */
function Chips({ items, ...shown }: Props & { items: Item[] }) {
  const [limit, setLimit] = useState(MOST_ITEMS);
  const hidden = items.length - limit;
  if (items.length === 0) return <span class="muted empty">empty</span>;
  return (
    <>
      {items.slice(0, limit).map((item, at) => (
        <Chip key={at} item={item} {...shown} />
      ))}
      {items.length > MOST_ITEMS && (
        <button type="button" class="more" onClick={() => setLimit(hidden > 0 ? limit * 2 + MORE_ITEMS : MOST_ITEMS)}>
          {hidden > 0 ? `and ${hidden.toLocaleString('en')} more` : 'show fewer'}
        </button>
      )}
    </>
  );
}

export function Queues({ moment, data }: Props) {
  const { waiting, pool, trace } = moment;
  const kinds = useMemo(() => new Set(trace.items.map(({ kind }) => kind)), [trace]);
  const chip = (item: Item) => <Chip {...{ item, moment, data }} />;
  const queue = (name: string, items: Item[] = []) => (
    <Queue key={name} name={name} isEmpty={items.length === 0}>
      <Chips {...{ items, moment, data }} />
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
        <Queue name="Pool threads" isEmpty={!pool.threads.some(Boolean)}>
          <ol class="threads">
            {pool.threads.slice(0, MOST_THREADS).map((job, thread) => (
              <li key={thread} class={job ? 'busy' : ''}>
                <b>{thread + 1}</b> {job ? chip(job) : <span class="muted">idle</span>}
              </li>
            ))}
          </ol>
        </Queue>
        {pool.threads.length > MOST_THREADS &&
          queue(
            `${unlisted.length} more threads`,
            unlisted.filter((job) => job !== undefined),
          )}
        {queue('Pool queue', pool.queued)}
        {pool.finished.length > 0 && queue('Finished', pool.finished)}
        {queue('Kernel', waiting.kernel)}
      </dl>
    </section>
  );
}
