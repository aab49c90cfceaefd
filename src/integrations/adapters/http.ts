import type { IncomingMessage, ServerResponse } from 'node:http';
import { LoopscopeError } from '../../model/errors.ts';
import { nameRoute } from '../../monitor/host/request-hints.ts';
import { createShedder, type SheddingOptions } from '../shedding/shedder.ts';
import { reject } from './response.ts';

export type HttpOptions<Request = IncomingMessage> = SheddingOptions<Request> & {
  /** Gives a request's route template, such as `/users/:id`. */
  route?: (request: Request) => string | undefined;
};

/**
 * Wraps a request listener so that it sheds load.
 *
 * @example createServer(loopscope(handler, { exempt: ['/health'] }))
 */
export function loopscope<Request extends IncomingMessage, Response extends ServerResponse>(
  handler: (request: Request, response: Response) => unknown,
  { route, ...options }: HttpOptions<Request> = {},
): (request: Request, response: Response) => unknown {
  if (typeof handler !== 'function') {
    throw new LoopscopeError('LOOPSCOPE_BAD_OPTION', 'Pass the request listener first: loopscope(handler, options).');
  }
  if (route !== undefined && typeof route !== 'function') {
    throw new LoopscopeError('LOOPSCOPE_BAD_OPTION', 'Set route to a function from a request to its template.');
  }
  const shedder = createShedder(options, (request: Request) => request.url ?? '');
  return function (this: unknown, request, response) {
    if (route) nameRoute(request, () => route(request));
    if (shedder.enter(request)) return handler.call(this, request, response);
    return shedder.wait(request, (admitted) =>
      admitted ? handler.call(this, request, response) : reject(response, shedder.rejection),
    );
  };
}
