import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerRequest } from 'node:http2';
import { nameRoute } from '../../monitor/host/request-hints.ts';
import { badOption, type SheddingOptions } from '../shedding/options.ts';
import type { NodeResponse } from '../shedding/response.ts';
import { createShedder } from '../shedding/shedder.ts';
import { prepareRejection, sendRejection } from './response.ts';

type Listener<Request, Response> = (request: Request, response: Response) => unknown;

export type HttpOptions<Request = IncomingMessage, Response = ServerResponse> = SheddingOptions<
  Request,
  Listener<Request, Response>
> & {
  /** Gives a request's route template, such as `/users/:id`. */
  route?: ((request: Request) => string | undefined) | undefined;
};

/**
 * Wraps a request listener of `node:http`, `node:https` or `node:http2` so that it sheds load.
 *
 * @example createServer(loopscope(handler, { exempt: ['/health'] }))
 */
export function loopscope<
  Request extends IncomingMessage | Http2ServerRequest = IncomingMessage,
  Response extends NodeResponse = ServerResponse,
>(
  handler: Listener<Request, Response>,
  { route, ...options }: HttpOptions<Request, Response> = {},
): Listener<Request, Response> {
  if (typeof handler !== 'function') throw badOption('Pass the request listener first: loopscope(handler, options)');
  if (route !== undefined && typeof route !== 'function') {
    throw badOption('Set route to a function from a request to its template');
  }
  const shedder = createShedder<Request>(options, {
    urlOf: (request) => request.url ?? '',
    templateOf: (request) => route?.(request),
  });
  const reject = options.reject ?? sendRejection;

  /** A throw stays uncaught, and a rejection reaches a server with `captureRejections`, as without the queue. */
  const queue = (server: unknown, request: Request, response: Response) =>
    new Promise((resolve) => {
      shedder.wait(request, response, (decision) => {
        if (decision === 'abandon') return resolve(undefined);
        if (decision === 'reject') prepareRejection(response, shedder.headers);
        resolve((decision === 'admit' ? handler : reject).call(server, request, response));
      });
    });

  return function (this: unknown, request, response) {
    if (route) nameRoute(request as IncomingMessage, () => route(request));
    return shedder.enter(request) ? handler.call(this, request, response) : queue(this, request, response);
  };
}
