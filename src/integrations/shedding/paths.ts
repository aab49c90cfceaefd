const pathOf = (url: string) => url.split('?', 1)[0] ?? '';
const segmentsOf = (path: string) => path.split('/').filter(Boolean);

/**
 * Returns a function that gives the value of the first pattern that a URL's path matches. Patterns match whole
 * segments: `:name` stands for one, and a final `*` for any number.
 */
export function pathTable<Value>(rows: readonly (readonly [string, Value])[]): (url: string) => Value | undefined {
  const patterns = rows.map(([path, value]) => ({ parts: segmentsOf(encodeURI(path).replaceAll('%25', '%')), value }));
  return (url) => {
    if (patterns.length === 0) return undefined;
    const segments = segmentsOf(pathOf(url));
    return patterns.find(({ parts }) => matches(parts, segments))?.value;
  };
}

function matches(pattern: string[], segments: string[]): boolean {
  const open = pattern.at(-1) === '*';
  const fixed = open ? pattern.slice(0, -1) : pattern;
  if (open ? segments.length < fixed.length : segments.length !== fixed.length) return false;
  return fixed.every((part, index) => part.startsWith(':') || part === segments[index]);
}

const MAX_PATH_LENGTH = 200;
const isId = (segment: string) => (segment.length > 8 ? /\d/.test(segment) : /^\d+$/.test(segment));

/** A guess at a URL's route, to keep its cost under. It is never shown, so it may hold private words. */
export function withoutIds(url: string): string {
  const segments = pathOf(url).slice(0, MAX_PATH_LENGTH).split('/');
  return segments.map((segment) => (isId(segment) ? ':id' : segment)).join('/');
}
