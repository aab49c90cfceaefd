import type { Request, RequestHandler } from 'express';
import { nameRoute } from '../../monitor/host/request-hints.ts';
import type { SheddingOptions } from '../shedding/options.ts';
import { createShedder } from '../shedding/shedder.ts';
import { expressTemplate } from '../../monitor/host/express-template.ts';
import { prepareRejection, sendRejection } from './response.ts';

export type ExpressOptions = SheddingOptions<Request, RequestHandler>;

/**
 * Express middleware that sheds load and names routes. Use it before body parsers.
 *
 * @example app.use(loopscope({ exempt: ['/health'] }))
 */
export function loopscope(options: ExpressOptions = {}): RequestHandler {
  const shedder = createShedder<Request>(options, { urlOf: (request) => request.originalUrl });
  const send: RequestHandler = options.reject ?? sendRejection;
  const reject = async (...[request, response, next]: Parameters<RequestHandler>) => {
    prepareRejection(response, shedder.headers);
    await send(request, response, next);
  };
  return (request, response, next) => {
    nameRoute(request, () => expressTemplate(request));
    if (shedder.enter(request)) return next();
    shedder.wait(request, response, (decision) => {
      if (decision === 'admit') next();
      else if (decision === 'reject') reject(request, response, next).catch(next);
    });
  };
}
