const CALLED_NAME = /(?<![\w$#])([\w$#]+)\s*(?:<[\w$\s,.[\]|<>]{0,80}>)?(?:\)?\(|`)/g;
const KEYWORD = /^(?:if|for|while|switch|catch|return|await|async|function|typeof|yield|of|in|void)$/;
/** The link before a name in a chain of calls: `orders.`, or `getRepository(Order).`. */
const LINK_BEFORE = /([\w$#]+)(\((?:[^()]|\([^()]*\))*\))?[?!]?\.$/;
const MAX_LINKS = 3;
const MINIFIED_LENGTH = 400;

export const isMinified = (lineText: string): boolean => lineText.length > MINIFIED_LENGTH;

/**
 * The call that V8 means by a column, as it is written but without arguments: `Order.findAll`, or `db(…).select`.
 * V8 points at the name of the function, at its arguments or at an `await` before it.
 */
export function callAt(lineText: string, column: number): string | null {
  const start = Math.max(0, column - MINIFIED_LENGTH / 2);
  const text = lineText.slice(start, start + MINIFIED_LENGTH);
  for (const { 0: whole, 1: name = '', index } of text.matchAll(CALLED_NAME)) {
    if (KEYWORD.test(name) || start + index + whole.length <= column) continue;
    const links = [name];
    let before = text.slice(0, index);
    for (let link = LINK_BEFORE.exec(before); link && links.length < MAX_LINKS; link = LINK_BEFORE.exec(before)) {
      // TypeScript names an imported module like `orders_1`.
      if (!/^this$|_\d+$/.test(link[1] as string)) links.unshift(`${link[1]}${link[2] ? '(…)' : ''}`);
      before = before.slice(0, link.index);
    }
    return links.join('.');
  }
  return null;
}

/** The first call of `name` on a line. */
export function callNamed(lineText: string, name: string): string | null {
  const found = [...lineText.slice(0, MINIFIED_LENGTH).matchAll(CALLED_NAME)].find((match) => match[1] === name);
  return found ? callAt(lineText, found.index) : null;
}
