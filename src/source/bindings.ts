import type { SourceText } from './text.ts';

const IMPORT =
  /\b(?:import|const|let|var)\s+([\w$\s{},:*]{1,2000}?)\s*(?:from|=\s*(?:new\s*\(?)?(?:\w+\()?(?:require|await import)\()\s*['"]([^'"]+)['"]/g;
/** `const db = knex(…)`, `this.log = new Logger(…)`, or a parameter or field with a type: `repo: Repository<Order>`. */
const MADE_FROM = /([\w$]+)\s*(?:=\s*(?:await\s+)?(?:new\s+)?(?:\(0,\s*)?([\w$]+)\s*[.(<]|:\s*([A-Z][\w$]*))/g;
const NOT_NAMES = /^(?:as|type|default)$/;

/** `isMade` marks a name whose value was made from an import, and is not the import itself. */
export type ImportedName = { module: string; isMade: boolean };

const known = new WeakMap<SourceText, Map<string, ImportedName>>();

/** `@scope/name/deep` is in `@scope/name`, and `node:fs/promises` in `fs`. The application's own files are in none. */
const moduleOf = (specifier: string) => /^(?:node:)?((?:@[^/]+\/)?\w[^/]*)/.exec(specifier)?.[1];

/** The package or built-in module behind each name that a file imports, or makes from what it imports. */
function bindingsIn(source: SourceText): ReadonlyMap<string, ImportedName> {
  let modules = known.get(source);
  if (modules) return modules;
  modules = new Map();
  known.set(source, modules);
  for (const [, bound = '', specifier = ''] of source.text.matchAll(IMPORT)) {
    const module = moduleOf(specifier);
    for (const [name] of module ? bound.matchAll(/[\w$]+/g) : [])
      if (!NOT_NAMES.test(name)) modules.set(name, { module: module as string, isMade: false });
  }
  // In a bundle, short names mean something else in each function.
  if (source.text.length > 500_000) return modules;
  for (const [, name = '', maker, type] of source.text.matchAll(MADE_FROM)) {
    const module = modules.get(maker ?? type ?? '')?.module;
    if (module && !modules.has(name)) modules.set(name, { module, isMade: true });
  }
  return modules;
}

/** The binding behind a call such as `this.repo.find`, going by its first name. */
export function bindingBehind(source: SourceText, path: readonly string[]): ImportedName | undefined {
  return bindingsIn(source).get(path[0] === 'this' ? (path[1] ?? '') : (path[0] ?? ''));
}
