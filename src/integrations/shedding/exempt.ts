const segmentsOf = (path: string) => path.split('/').filter(Boolean);

/** Matches whole segments: `:name` stands for one, and a final `*` for any number. */
export function exemption<Request>(patterns: readonly string[], urlOf: (request: Request) => string) {
  const wanted = patterns.map((pattern) => segmentsOf(encodeURI(pattern).replaceAll('%25', '%')));
  return (request: Request): boolean => {
    if (wanted.length === 0) return false;
    const segments = segmentsOf(urlOf(request).split('?', 1)[0] ?? '');
    return wanted.some((pattern) => matches(pattern, segments));
  };
}

function matches(pattern: string[], segments: string[]): boolean {
  const open = pattern.at(-1) === '*';
  const fixed = open ? pattern.slice(0, -1) : pattern;
  if (open ? segments.length < fixed.length : segments.length !== fixed.length) return false;
  return fixed.every((part, index) => part.startsWith(':') || part === segments[index]);
}
