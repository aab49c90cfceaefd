import { LoopscopeError } from '../../model/errors.ts';
import { pathTable } from './paths.ts';

const MAX_PRIORITY = 100;

export type SheddingOptions<Request, Reject> = {
  /** With `false` the adapter only supplies route templates. Default `true`. */
  shed?: boolean | undefined;
  /** A lasting wait above this is overload. While it lasts, a request waits from a quarter to twice as long. Default 50. */
  maxDelayMs?: number | undefined;
  /** The longest that a request is held at any time, or a dozen times the recent jobs if that is more. Default 2000. */
  maxWaitMs?: number | undefined;
  /** The `Retry-After` header of a rejection. Default 1. */
  retryAfterSeconds?: number | undefined;
  /** Paths that are never held or rejected, such as `/health`, `/users/:id` or `/admin/*`; or a test of the request. */
  exempt?: readonly string[] | ((request: Request) => boolean) | undefined;
  /** Whole numbers from -100 to 100, by path or from a function. Lower ones are rejected first. Default 0. */
  priority?: Readonly<Record<string, number>> | ((request: Request) => number | undefined) | undefined;
  /** Answers a rejected request, in place of the plain text. The status and `Retry-After` are already set. */
  reject?: Reject | undefined;
};

export const badOption = (advice: string) => new LoopscopeError('LOOPSCOPE_BAD_OPTION', `${advice}.`);

const isPath = (path: unknown) => typeof path === 'string' && path.startsWith('/');
const isDuration = (ms: number) => Number.isFinite(ms) && ms >= 1;
const toPriority = (value: unknown) => Math.min(Math.max(Math.round(Number(value)) || 0, -MAX_PRIORITY), MAX_PRIORITY);

function isPriorityTable(table: unknown): boolean {
  if (typeof table !== 'object' || table === null || Symbol.iterator in table) return false;
  return Object.entries(table).every(([path, value]) => isPath(path) && toPriority(value) === value);
}

/** Checks the options, fills in the defaults, and turns lists of paths into functions. */
export function resolveOptions<Request>(
  options: SheddingOptions<Request, unknown>,
  urlOf: (request: Request) => string,
) {
  const { shed = true, maxDelayMs = 50, maxWaitMs, retryAfterSeconds = 1, ...others } = options;
  const { exempt = [], priority = {}, reject, ...unknown } = others;
  const [misspelt] = Object.keys(unknown);
  if (misspelt) {
    const names = 'shed, maxDelayMs, maxWaitMs, retryAfterSeconds, exempt, priority or reject';
    throw badOption(`There is no option "${misspelt}". Use ${names}`);
  }
  if (typeof shed !== 'boolean') throw badOption('Set shed to true or false');
  if (!isDuration(maxDelayMs)) throw badOption('Set maxDelayMs to a number, 1 or more');
  if (maxWaitMs !== undefined && !(isDuration(maxWaitMs) && maxWaitMs >= maxDelayMs)) {
    throw badOption(`Set maxWaitMs to a number, no less than maxDelayMs (${maxDelayMs})`);
  }
  if (!Number.isSafeInteger(retryAfterSeconds) || retryAfterSeconds < 0) {
    throw badOption('Set retryAfterSeconds to a whole number, 0 or more');
  }
  if (typeof exempt !== 'function' && !(Array.isArray(exempt) && exempt.every(isPath))) {
    throw badOption('Set exempt to a function, or to an array of paths that start with "/"');
  }
  if (typeof priority !== 'function' && !isPriorityTable(priority)) {
    throw badOption('Set priority to a function, or to whole numbers from -100 to 100 by path: { "/checkout": 1 }');
  }
  if (reject !== undefined && typeof reject !== 'function') {
    throw badOption('Set reject to a function that answers the request');
  }

  function byPath<Value>(rows: (readonly [string, Value])[]) {
    const lookUp = pathTable(rows);
    return (request: Request) => lookUp(urlOf(request));
  }
  const priorityOf = typeof priority === 'function' ? priority : byPath(Object.entries(priority));
  return {
    shed,
    limits: { maxDelayMs, maxWaitMs: maxWaitMs ?? Math.max(2000, 2 * maxDelayMs) },
    retryAfterSeconds,
    isExempt: typeof exempt === 'function' ? exempt : byPath(exempt.map((path) => [path, true] as const)),
    priorityOf: (request: Request) => toPriority(priorityOf(request)),
  };
}
