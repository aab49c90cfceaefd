// How a reader tells one callback from another: its label, its line, and which call of that line it belongs to.
import type { Place } from './finding.ts';
import { pathInPackage } from './format.ts';
import type { Item, Trace } from './trace.ts';

export type PlaceFormat = (site: Place) => string;

type Tables = Pick<Trace, 'texts' | 'sites'>;

/** A dependency's file keeps its package, as many of them are called `index.js`. */
export const fileAndLine: PlaceFormat = ({ file, line }) =>
  `${pathInPackage(file) ?? file.split(/[\\/]/).at(-1)}:${line}`;

/** `app.js:3`, or `app.js:3, call 2, from app.js:9` where that line made several calls. */
export function originOf({ sites, texts }: Tables, { site, request, call, from }: Item, format = fileAndLine): string {
  const [place, caller] = [sites[site ?? -1], sites[from ?? -1]];
  return [place && format(place), texts[request ?? -1], call && `call ${call}`, caller && `from ${format(caller)}`]
    .filter(Boolean)
    .join(', ');
}

/** `fs.stat (app.js:3)`. */
export function nameOf(tables: Tables, item: Item, format = fileAndLine): string {
  const origin = originOf(tables, item, format);
  return `${tables.texts[item.label]}${origin && ` (${origin})`}`;
}
