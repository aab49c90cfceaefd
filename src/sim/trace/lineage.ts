// Gives each callback an identity from the callbacks that led to it, so that it is the same in every schedule.
import { Table } from '../../model/table.ts';
import type { Place } from '../../model/finding.ts';
import type { Item } from '../../model/trace.ts';
import { mix } from '../loop/scheduler.ts';
import { isDependency, siteOf, type TracedStack } from './sites.ts';

const MAX_CALLERS = 6;

/** Where and by whom a callback or promise was made. Lines are indexes into `Lineage.sites`. */
export interface Provenance {
  readonly key: number;
  readonly site: number | undefined;
  /** The lines that led to `site`, nearest first, also through earlier callbacks. */
  readonly callers: readonly number[];
  /** The function of Node's that the user's code called. */
  readonly api: string | undefined;
  /** Tells apart the jobs that Node makes in one such call, which are not several calls. */
  readonly nodePath: string;
  /** The call of the user's that Node goes on with here. Absent if the user's code made this one itself. */
  readonly continues: Provenance | undefined;
  readonly children: Provenance[];
}

export class Lineage {
  readonly sites = new Table<Place>();
  /** Of the callback that is running. */
  current: Provenance | undefined;
  readonly #roots: Provenance[] = [];
  readonly #lines = new WeakMap<TracedStack, number[]>();

  /** For something that is being made now. `key` is its name in every schedule, if it has one already. */
  begin(stack: TracedStack | undefined, key?: number, parent = this.current): Provenance {
    const [site, ...callers] = stack ? this.#linesOf(stack) : [];
    const siblings = parent?.children ?? this.#roots;
    const isOwnCall = site !== undefined;
    const origin: Provenance = {
      key: mix(key ?? mix(parent?.key ?? 0, siblings.length), this.sites.values[site ?? -1]?.line ?? 0),
      site: site ?? parent?.site,
      callers: isOwnCall
        ? [...new Set([...callers, ...(parent?.callers ?? [])])].slice(0, MAX_CALLERS)
        : (parent?.callers ?? []),
      api: isOwnCall ? stack?.api : parent?.api,
      nodePath: key === undefined ? (stack?.nodePath ?? '') : '',
      continues: isOwnCall ? undefined : (parent?.continues ?? parent),
      children: [],
    };
    siblings.push(origin);
    return origin;
  }

  /** The line that stands for the stack, then the application's lines that called it. */
  #linesOf(stack: TracedStack): number[] {
    let lines = this.#lines.get(stack);
    if (!lines) {
      const site = siteOf(stack);
      const callers = stack.frames.slice(stack.frames.indexOf(site!) + 1).filter((frame) => !isDependency(frame));
      lines = site ? [site, ...callers.slice(0, MAX_CALLERS)].map((each) => this.sites.indexOf(each)) : [];
      this.#lines.set(stack, lines);
    }
    return lines;
  }

  /**
   * Numbers the calls that share a line and a label. They are counted by generation and then by birth, not by time,
   * so a call keeps its number in a schedule that lets another overtake it.
   */
  numberCalls(labels: ReadonlyMap<Provenance, number>): Map<Provenance, Pick<Item, 'call' | 'from'>> {
    const groups = new Map<string, Provenance[]>();
    const queue = [...this.#roots];
    for (const origin of queue) {
      for (const child of origin.children) queue.push(child);
      if (origin.continues || origin.site === undefined || !labels.has(origin)) continue;
      const name = `${labels.get(origin)} ${this.#placeOf(origin.site)} ${origin.nodePath}`;
      if (!groups.get(name)?.push(origin)) groups.set(name, [origin]);
    }
    const numbers = new Map<Provenance, Pick<Item, 'call' | 'from'>>();
    for (const calls of groups.values()) {
      if (calls.length === 1) continue;
      const differsAt = (depth: number) => new Set(calls.map(({ callers }) => this.#placeOf(callers[depth]))).size > 1;
      const depth = Array.from({ length: MAX_CALLERS }).findIndex((_, each) => differsAt(each));
      calls.forEach((origin, index) => numbers.set(origin, { call: index + 1, from: origin.callers[depth] }));
    }
    return numbers;
  }

  #placeOf(index: number | undefined): string {
    const site = this.sites.values[index ?? -1];
    return site ? `${site.file}:${site.line}` : '';
  }
}
