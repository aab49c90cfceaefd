import { AsyncResource } from 'node:async_hooks';
import { channel } from 'node:diagnostics_channel';
import { SHED_CHANNEL } from '../../model/channels.ts';
import { Gate } from './gate.ts';
import { realLoop } from './loop.ts';
import { resolveOptions, type SheddingOptions } from './options.ts';
import { withoutIds } from './paths.ts';
import { afterCall, isAbandoned, type NodeResponse, refuseBody } from './response.ts';

/** How to read one framework's request or context. */
export type Framework<Request> = {
  urlOf: (request: Request) => string;
  /** The route's template, if it is known before the request is routed. */
  templateOf?: (request: Request) => string | undefined;
};

/** `abandon` means that the client has left or has been answered, so there is nothing to do. */
export type Admission = 'admit' | 'reject' | 'abandon';

/** What every adapter needs: ask `enter`, and if it says no, `wait` for the decision. */
export type Shedder<Request> = {
  enter(request: Request): boolean;
  /** Calls `decide` once, in the caller's async context. */
  wait(request: Request, response: NodeResponse, decide: (decision: Admission) => void): void;
  /** The headers of every rejection. */
  headers: Record<string, string>;
};

export const REJECTION = {
  status: 503,
  type: 'text/plain; charset=utf-8',
  body: 'The server is overloaded. Try again shortly.\n',
} as const;

export function createShedder<Request>(
  options: SheddingOptions<Request, unknown>,
  framework: Framework<Request>,
): Shedder<Request> {
  const { urlOf, templateOf } = framework;
  const { shed, limits, retryAfterSeconds, isExempt, priorityOf } = resolveOptions(options, urlOf);
  const gate = new Gate(limits, realLoop());
  const rejections = channel(SHED_CHANNEL);

  function wait(request: Request, response: NodeResponse, decide: (decision: Admission) => void): void {
    const context = new AsyncResource('loopscope.shedding');
    const { method } = response.req;
    const template = templateOf?.(request);
    gate.wait({
      route: `${method} ${template ?? withoutIds(urlOf(request))}`,
      priority: priorityOf(request),
      isAbandoned: () => isAbandoned(response),
      start(onHeaders, onEnd) {
        afterCall(response, 'writeHead', onHeaders);
        afterCall(response, 'end', onEnd);
        context.runInAsyncScope(decide, undefined, 'admit');
      },
      reject: () =>
        context.runInAsyncScope(() => {
          if (isAbandoned(response) || response.headersSent) return decide('abandon');
          refuseBody(response);
          rejections.publish({ request });
          decide('reject');
        }),
    });
  }

  return {
    enter: (request) => !shed || gate.enter() || Boolean(isExempt(request)),
    wait,
    headers: { 'retry-after': String(retryAfterSeconds), 'cache-control': 'no-store' },
  };
}
