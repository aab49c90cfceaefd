const UNBOUNDED = String.raw`(?:[*+]|\{\d*,\})`;
const INNERMOST_GROUP = new RegExp(String.raw`\(([^()]*)\)(${UNBOUNDED}|\{\d\d+(?:,\d*)?\})?`);
const MAX_PATTERN_LENGTH = 2000;

/**
 * Whether a pattern repeats a group that itself repeats or offers a choice, as `(a+)*` and `(a|ab)*` do. Only such a
 * pattern can take exponential time, though not every one does.
 */
export function mayBacktrack(pattern: string): boolean {
  // Escapes and classes match one character, whatever they hold.
  let rest = pattern
    .slice(0, MAX_PATTERN_LENGTH)
    .replace(/\\.|\[(?:\\.|[^\]\\])*\]/g, 'c')
    .replaceAll('(?', '(');
  for (let group = INNERMOST_GROUP.exec(rest); group; group = INNERMOST_GROUP.exec(rest)) {
    const [whole, body = '', repeat] = group;
    if (repeat && /[*+|?]|\{\d*,/.test(body)) return true;
    rest = rest.replace(whole, () => body + (repeat ?? ''));
  }
  return false;
}
