const CALL = /(?<![\w$#])((?:[\w$#]+\??\.){0,6}[\w$#]+)\s*(?:<[\w$\s,.[\]|<>]{0,80}>)?[(`]/g;
const KEYWORD = /^(?:if|for|while|switch|catch|return|await|async|function|typeof|yield|of|in|void)$/;
const MINIFIED_LENGTH = 400;

export const isMinified = (lineText: string): boolean => lineText.length > MINIFIED_LENGTH;

/**
 * The call that V8 means by a column, as it is written, such as `Order.findAll`. V8 points at the name of the
 * function, at its arguments or at an `await` before it.
 */
export function callAt(lineText: string, column: number): string | null {
  const start = Math.max(0, column - MINIFIED_LENGTH / 2);
  for (const { 0: whole, 1: path = '', index } of lineText.slice(start, start + MINIFIED_LENGTH).matchAll(CALL)) {
    if (!KEYWORD.test(path) && start + index + whole.length > column) return spellCall(path.split(/\??\./));
  }
  return null;
}

/** Leaves out `this`, and the names that TypeScript gives to imported modules. */
export const spellCall = (path: readonly string[]): string =>
  path.filter((name, index) => name !== '' && (index === path.length - 1 || !/^this$|_\d+$/.test(name))).join('.');
