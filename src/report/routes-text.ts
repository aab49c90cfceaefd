import { formatMs, formatPercent, plural, printable } from '../model/format.ts';
import { describePart } from '../model/route-words.ts';
import type { Route } from '../model/routes.ts';
import type { Paint } from './terminal-text.ts';

const MAX_ROUTES = 10;
const MAX_ADVISED = 5;
const MAX_PARTS = 3;
const SMALLEST_SHARE = 0.15;
const MAX_NAME_WIDTH = 36;
/** A part is marked as an estimate once this much of it passed before Node read the request. */
const ESTIMATED_SHARE = 0.2;

/** Each route's latency, where the time of its slowest tenth went, and what to do about it. */
export function routesText(all: Route[], cwd: string, paint: Paint): string[] {
  const routes = all.filter(({ count }) => count > 0);
  if (routes.length === 0) return [];
  const shown = routes.slice(0, MAX_ROUTES);
  const width = Math.min(MAX_NAME_WIDTH, Math.max(5, ...shown.map(({ route }) => printable(route).length)));
  const columns = (name: string, count: string, p50: string, p99: string) =>
    `${name.padEnd(width)}${count.padStart(10)}${p50.padStart(9)}${p99.padStart(9)}  `;
  const indent = columns('', '', '', '');
  let hasEstimate = false;
  const rows = shown.flatMap(({ route, count, sampled, p50Ms, p99Ms, slowMs, slow, advice }, index) => {
    const parts = slow.slice(0, MAX_PARTS).filter(({ ms }, rank) => rank === 0 || ms >= slowMs * SMALLEST_SHARE);
    const [first = 'not recorded', ...others] = parts.map((part) => {
      const isEstimate = part.estimatedMs >= part.ms * ESTIMATED_SHARE;
      hasEstimate ||= isEstimate;
      return `${formatPercent(Math.min(1, part.ms / slowMs))} ${printable(describePart(part, cwd))}${isEstimate ? ' *' : ''}`;
    });
    const name = printable(route);
    const fits = name.length <= width;
    return [
      ...(fits ? [] : [name]),
      columns(fits ? name : '', `${sampled ? '~' : ''}${count}`, formatMs(p50Ms), formatMs(p99Ms)) + first,
      ...others.map((text) => indent + text),
      ...(index < MAX_ADVISED ? advice.map((text) => paint('dim', `  ${printable(text)}`)) : []),
    ];
  });
  const notes = [
    routes.length > MAX_ROUTES && `  and ${plural(routes.length - MAX_ROUTES, 'faster route')}`,
    hasEstimate && '* Includes the wait before Node read the request, which is an estimate.',
    shown.some(({ sampled }) => sampled) && '~ From a sample of the requests.',
  ];
  return [
    paint('dim', `${columns('route', 'requests', 'p50', 'p99')}where the slowest tenth went`),
    ...rows,
    ...notes.flatMap((note) => (typeof note === 'string' ? paint('dim', note) : [])),
  ];
}
