// Says what a body that cannot finish is waiting for.
import { promiseHooks } from 'node:v8';
import { currentLoop } from '../host/active-run.ts';
import { at } from '../host/site.ts';
import type { Loop } from '../loop/loop.ts';
import { peek } from '../node/queues.ts';

const MAX_LISTED = 8;

const isPending = (promise: Promise<unknown>) => peek(promise).state === 'pending';

/** Knows where the promises of a run were made, for as long as `captureSite` gives a site. */
export class PendingPromises {
  readonly #made = new Map<Promise<unknown>, { site: unknown; parent: Promise<unknown> | undefined }>();
  readonly stop: () => void;

  constructor(captureSite: () => unknown) {
    this.stop = promiseHooks.onInit((promise, parent) => {
      const site = currentLoop() && captureSite();
      if (site) this.#made.set(promise, { site, parent });
    }) as () => void;
  }

  readonly siteOf = (promise: Promise<unknown>): unknown => this.#made.get(promise)?.site;

  /** Whatever outlives the run must not hold on to the values of its promises. */
  release(): void {
    this.stop();
    this.#made.clear();
  }

  /** The innermost first, as a call runs before the `await` of its result. */
  describe(): string[] {
    return [...this.#made].flatMap(([promise, { site, parent }]) => {
      const place = parent && isPending(promise) && isPending(parent) ? at(site) : '';
      if (!place) return [];
      const source = this.#made.get(parent!)?.site as { stack?: string } | undefined;
      const madeAt = source?.stack?.includes('new Promise') ? at(source) : '';
      return madeAt && madeAt !== place ? `the await${place}, for a promise made${madeAt}` : `the await${place}`;
    });
  }
}

function section(title: string, items: Iterable<string>): string {
  const counts = new Map<string, number>();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  const lines = [...counts]
    .slice(0, MAX_LISTED)
    .map(([item, count]) => (count > 1 ? `${item} (${count} times)` : item));
  if (counts.size > MAX_LISTED) lines.push(`and ${counts.size - MAX_LISTED} more`);
  return lines.length === 0 ? '' : `\n${title}:${lines.map((line) => `\n  - ${line}`).join('')}`;
}

function* openThings(loop: Loop): Generator<string> {
  for (const handle of loop.handles.open) yield `${handle.description}${at(handle.site)}`;
  for (const job of loop.pool.running) yield `${job.label}${at(job.site)}`;
  for (const timer of loop.timers.pending()) if (timer.referenced) yield `${timer.label}${at(timer.site)}`;
  for (const immediate of loop.immediates.queue) yield `${immediate.label}${at(immediate.site)}`;
}

export function describeTimers({ timers }: Loop): string[] {
  const labels: string[] = [];
  if (timers.count === 0) return labels;
  for (const timer of timers.pending()) if (labels.push(`${timer.label}${at(timer.site)}`) === MAX_LISTED) break;
  return labels;
}

export function describeWait(loop: Loop, promises: PendingPromises | undefined, lostTimers: string[]): string {
  const awaits = section('It is waiting in', promises?.describe() ?? []);
  const open = section('Still open', openThings(loop));
  const lost = section(
    'Earlier simulations ended with these timers set, and a library that kept one waits in vain',
    lostTimers,
  );
  return `${awaits}${open || '\nNo timer, request or socket is left that could settle its promise.'}${lost}`;
}
