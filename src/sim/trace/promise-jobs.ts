// Names a promise job. V8's hooks say only that a job for some promise begins, so the name comes from how that promise
// was made.
import type { PromiseJobKind } from '../../model/trace.ts';
import type { TracedStack } from './sites.ts';
import type { Sources } from './sources.ts';

export interface JobName {
  readonly label: string;
  readonly job?: PromiseJobKind;
}

export const THENABLE: JobName = { label: "a thenable's then", job: 'thenable' };
export const INNER_THEN: JobName = { label: "the inner promise's then", job: 'thenable' };
export const ADOPTION: JobName = { label: "adopting the inner promise's result", job: 'adoption' };
export const TOP_LEVEL_AWAIT: JobName = { label: 'top-level await', job: 'await' };
const AFTER_FINALLY: JobName = { label: 'passing the result on after finally', job: 'reaction' };
const SYNC_ITERATOR: JobName = { label: "for await: awaiting a plain iterable's value", job: 'generator' };

interface Context {
  /** The job that is making the promise, if a job is. */
  readonly running: JobName | undefined;
  readonly isInModuleBody: boolean;
  readonly sources: Sources;
}

/** The first job of a promise that is being made. Undefined if it will have none, unless it is resolved with a thenable. */
export function firstJobOf(
  stack: TracedStack,
  hasParent: boolean,
  { running, isInModuleBody, sources }: Context,
): JobName | undefined {
  const { builtin = '', caller, frames } = stack;
  const method = builtin.split('.').at(-1)!;
  if (builtin.startsWith('Async-from-Sync Iterator')) return SYNC_ITERATOR;
  if (method === 'then' && caller === 'engine') {
    if (running?.job === 'thenable') return ADOPTION;
    if (running?.label === 'promise.finally') return AFTER_FINALLY;
  }
  // A subclass's `then` makes its promise with the subclass's constructor, so V8 knows of no parent.
  if (/^(?:then|catch|finally)$/.test(method)) return { label: `promise.${method}`, job: 'reaction' };
  if (!hasParent) return undefined;
  if (/^(?:all|allSettled|any|race)$/.test(method)) return { label: `an input of Promise.${method}`, job: 'reaction' };
  if (/^(?:next|return|throw)$/.test(method)) return { label: `an async generator's ${method}`, job: 'generator' };
  if (method) return { label: `await in ${builtin.replace(/^Function\./, '')}`, job: 'await' };
  if (caller !== 'user') return { label: 'await', job: 'await' };
  if (frames.length === 1 && (isInModuleBody || running === TOP_LEVEL_AWAIT)) return TOP_LEVEL_AWAIT;
  // An async generator awaits what it yields and what it returns.
  const word = sources.wordAt(stack);
  const isTurn = word === 'yield' || word === 'return';
  const name = frames[0]!.function;
  return { label: `${isTurn ? word : 'await'}${name && ` in ${name}`}`, job: isTurn ? 'generator' : 'await' };
}
