import type { Activity } from '../../model/finding.ts';
import { type Frame, nodeModuleOf, roleOf } from '../../source/frames.ts';
import type { WrittenCall } from '../../source/outline.ts';

export type BuiltIn = { activity: Activity; native: string | null };

export const LOGGERS: ReadonlySet<string> = new Set([
  'pino',
  'winston',
  'bunyan',
  'log4js',
  'loglevel',
  'consola',
  'debug',
  'morgan',
]);

/** The methods of node:sqlite, better-sqlite3 and libsql that run a statement. */
export const SQLITE_CALL = /^(?:all|get|run|exec|pragma|iterate)$/;

/** V8 runs these with no frame of their own, so only the source shows them. */
const FRAMELESS: [RegExp, Activity][] = [
  [/^JSON\.(?:parse|stringify)$/, 'json'],
  [/^structuredClone$/, 'clone'],
  [/(?<=\.)(?:sort|toSorted)$/, 'sort'],
  [/^Atomics\.wait$/, 'native'],
];

export function framelessBuiltIn(call: WrittenCall): BuiltIn | null {
  for (const [pattern, activity] of FRAMELESS) {
    const native = pattern.exec(call.path.join('.'))?.[0];
    if (native) return { activity, native };
  }
  return null;
}

/** What the calls on one line come to. */
export function builtInAmong(calls: WrittenCall[]): BuiltIn | null {
  const [first, ...others] = calls.flatMap((call) => framelessBuiltIn(call) ?? []);
  if (!first || others.every(({ native }) => native === first.native)) return first ?? null;
  const isJsonCopy = [first, ...others].every(({ activity }) => activity === 'json');
  return { activity: isJsonCopy ? 'clone' : 'native', native: null };
}

export function regExpMethod({ name }: WrittenCall): string | null {
  if (/^(?:test|exec)$/.test(name)) return `RegExp.prototype.${name}`;
  return /^(?:match|matchAll|replace|replaceAll|search|split)$/.test(name) ? `String.prototype.${name}` : null;
}

export function regExpAmong(calls: WrittenCall[]): BuiltIn {
  const [native = null, ...others] = new Set(calls.flatMap((call) => regExpMethod(call) ?? []));
  return { activity: 'regexp', native: others.length === 0 ? native : null };
}

const BY_MODULE: Record<string, Activity> = {
  fs: 'sync-io',
  console: 'sync-io',
  crypto: 'sync-crypto',
  zlib: 'sync-compression',
  child_process: 'child-process',
  dns: 'native',
  v8: 'native',
  buffer: 'native',
};
const WALKS_A_VALUE = /^util\.(?:inspect|format)$|^assert\.deep(?:Strict)?Equal$/;
const INSTANCE_METHOD = /^(?:update|digest|final|generateKeys|computeSecret|toString|write|indexOf|fill)$/;

/** Names a call into Node's own JavaScript. `call` is the line's own word for it, where that was found. */
export function nodeBuiltIn(entry: Frame, call: WrittenCall | undefined): BuiltIn | null {
  if (roleOf(entry) === 'loader') return { activity: 'module-loading', native: null };
  if (/^(?:structuredClone|serialize|deserialize)$/.test(entry.name)) return { activity: 'clone', native: entry.name };
  const module = nodeModuleOf(entry);
  if (WALKS_A_VALUE.test(`${module}.${entry.name}`)) return { activity: 'native', native: `${module}.${entry.name}` };
  const activity = Object.hasOwn(BY_MODULE, module) ? BY_MODULE[module] : undefined;
  if (!activity) return null;
  // zlib makes all its functions from two wrappers, and crypto exports some under other names.
  const isRenamed = /Wrapper$|OneShot$|^$|^[A-Z]/.test(entry.name) || call?.path[0] === 'console';
  const name = isRenamed ? call?.name : entry.name;
  if (!name) return { activity, native: null };
  if (module === 'buffer') return { activity, native: call?.path[0] === 'Buffer' ? `Buffer.${name}` : name };
  return { activity, native: INSTANCE_METHOD.test(name) ? name : `${module}.${name}` };
}
