import type { Request, RequestHandler } from 'express';
import { nameRoute } from '../../monitor/host/request-hints.ts';
import { createShedder, type SheddingOptions } from '../shedding/shedder.ts';
import { expressTemplate } from '../../monitor/host/express-template.ts';
import { reject } from './response.ts';

export type ExpressOptions = SheddingOptions<Request>;

/**
 * Express middleware that sheds load and names routes. Use it before body parsers.
 *
 * @example app.use(loopscope({ exempt: ['/health'] }))
 */
export function loopscope(options: ExpressOptions = {}): RequestHandler {
  const shedder = createShedder(options, (request: Request) => request.originalUrl);
  return (request, response, next) => {
    nameRoute(request, () => expressTemplate(request));
    if (shedder.enter(request)) return next();
    shedder.wait(request, (admitted) => (admitted ? next() : reject(response, shedder.rejection)));
  };
}
