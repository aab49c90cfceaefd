import { channel } from 'node:diagnostics_channel';
import { LoopscopeError } from '../../model/errors.ts';
import { SHED_CHANNEL } from '../../model/channels.ts';
import { exemption } from './exempt.ts';
import { Gate } from './gate.ts';
import { realLoop } from './loop.ts';

export type SheddingOptions<Request> = {
  /** With `false` the adapter only supplies route templates. Default `true`. */
  shed?: boolean;
  /** A lasting wait above this is overload. While it lasts, a request waits at most a quarter as long. Default 50. */
  maxDelayMs?: number;
  /** The `Retry-After` header of a rejection. Default 1. */
  retryAfterSeconds?: number;
  /** Paths that are never held or rejected, such as `/health`, `/users/:id` or `/admin/*`; or a test of the request. */
  exempt?: readonly string[] | ((request: Request) => boolean);
};

/** What every adapter needs: ask `enter`, and if it says no, `wait` for the decision. */
export type Shedder<Request> = {
  enter(request: Request): boolean;
  wait(request: Request, decide: (admitted: boolean) => void): void;
  rejection: { status: 503; headers: Record<string, string>; body: string };
};

export function createShedder<Request>(
  options: SheddingOptions<Request>,
  urlOf: (request: Request) => string,
): Shedder<Request> {
  const { shed = true, maxDelayMs = 50, retryAfterSeconds = 1, exempt = [], ...unknown } = options;
  const [misspelt] = Object.keys(unknown);
  if (misspelt) throw badOption(`There is no option "${misspelt}". Use shed, maxDelayMs, retryAfterSeconds or exempt`);
  if (typeof shed !== 'boolean') throw badOption('Set shed to true or false');
  if (!Number.isFinite(maxDelayMs) || maxDelayMs < 1) throw badOption('Set maxDelayMs to a number, 1 or more');
  if (!Number.isSafeInteger(retryAfterSeconds) || retryAfterSeconds < 0) {
    throw badOption('Set retryAfterSeconds to a whole number, 0 or more');
  }
  if (typeof exempt !== 'function' && !(Array.isArray(exempt) && exempt.every(isPath))) {
    throw badOption('Set exempt to a function, or to an array of paths that start with "/"');
  }

  const isExempt = typeof exempt === 'function' ? exempt : exemption(exempt, urlOf);
  const gate = new Gate(maxDelayMs, realLoop());
  const rejections = channel(SHED_CHANNEL);
  return {
    enter: (request) => !shed || gate.enter() || isExempt(request),
    wait: (request, decide) =>
      gate.wait((admitted) => {
        if (!admitted) rejections.publish({ request });
        decide(admitted);
      }),
    rejection: {
      status: 503,
      headers: {
        'retry-after': String(retryAfterSeconds),
        'content-type': 'text/plain; charset=utf-8',
        'cache-control': 'no-store',
      },
      body: 'The server is overloaded. Try again shortly.\n',
    },
  };
}

const isPath = (path: unknown) => typeof path === 'string' && path.startsWith('/');
const badOption = (advice: string) => new LoopscopeError('LOOPSCOPE_BAD_OPTION', `${advice}.`);
