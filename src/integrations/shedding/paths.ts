const segmentsOf = (path: string) => path.split('/').filter(Boolean);

/**
 * Returns a function that gives the value of the first pattern that a URL's path matches. Patterns match whole
 * segments: `:name` stands for one, and a final `*` for any number.
 */
export function pathTable<Value>(rows: readonly (readonly [string, Value])[]): (url: string) => Value | undefined {
  const patterns = rows.map(([path, value]) => ({ parts: segmentsOf(encodeURI(path).replaceAll('%25', '%')), value }));
  return (url) => {
    if (patterns.length === 0) return undefined;
    const segments = segmentsOf(url.split('?', 1)[0] ?? '');
    return patterns.find(({ parts }) => matches(parts, segments))?.value;
  };
}

function matches(pattern: string[], segments: string[]): boolean {
  const open = pattern.at(-1) === '*';
  const fixed = open ? pattern.slice(0, -1) : pattern;
  if (open ? segments.length < fixed.length : segments.length !== fixed.length) return false;
  return fixed.every((part, index) => part.startsWith(':') || part === segments[index]);
}
