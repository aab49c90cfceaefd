import type { Place } from './finding.ts';

/** `412 ms`, `1.2 s`, `3.5 min` or `24.0 h`. */
export function formatMs(ms: number): string {
  if (ms >= 7_200_000) return `${(ms / 3_600_000).toFixed(1)} h`;
  if (ms >= 120_000) return `${(ms / 60_000).toFixed(1)} min`;
  if (ms >= 999.5) return `${(ms / 1000).toFixed(1)} s`;
  return `${ms >= 9.95 ? Math.round(ms) : Number(ms.toFixed(1))} ms`;
}

export const formatBytes = (bytes: number): string =>
  bytes >= 2 ** 30 ? `${(bytes / 2 ** 30).toFixed(1)} GB` : `${Math.ceil(bytes / 2 ** 20)} MB`;

export const formatPercent = (share: number): string => `${Math.round(share * 100)}%`;

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

const withSlashes = (file: string) => file.replaceAll('\\', '/');

/** The package that a file belongs to, or null for the application's own. */
export function packageOf(file: string): string | null {
  return /^.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(withSlashes(file))?.[1] ?? null;
}

/** `ws/lib/sender.js`, or undefined for a file of the application's own. */
export const pathInPackage = (file: string): string | undefined =>
  /.*\/node_modules\/(.*)/.exec(withSlashes(file))?.[1];

/** The path from the last `node_modules`, or else from `cwd`. */
export function shortPath(file: string, cwd = ''): string {
  const path = withSlashes(file);
  const inPackage = pathInPackage(file);
  if (inPackage !== undefined) return `node_modules/${inPackage}`;
  const base = `${withSlashes(cwd).replace(/\/$/, '')}/`;
  return cwd && path.startsWith(base) ? path.slice(base.length) : file;
}

export const formatPlace = (place: Place, cwd?: string): string => `${shortPath(place.file, cwd)}:${place.line}`;

/** Spells out control and direction characters, so that users' text cannot steer a terminal. */
export function printable(text: string): string {
  return text.replace(/(?!\t)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (char) => {
    return `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}
