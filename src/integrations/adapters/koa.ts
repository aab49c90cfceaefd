import type { Context, Middleware } from 'koa';
import { nameRoute } from '../../monitor/host/request-hints.ts';
import type { SheddingOptions } from '../shedding/options.ts';
import { createShedder, type Admission, REJECTION } from '../shedding/shedder.ts';

export type KoaOptions = SheddingOptions<Context, (context: Context) => unknown>;

const sendText = (context: Context) => (context.body = REJECTION.body);

/**
 * Koa middleware that sheds load and names routes. Use it before body parsers and routers.
 *
 * @example app.use(loopscope({ exempt: ['/health'] }))
 */
export function loopscope(options: KoaOptions = {}): Middleware {
  const shedder = createShedder<Context>(options, { urlOf: (context) => context.originalUrl });
  const reject = options.reject ?? sendText;
  return (context, next) => {
    nameRoute(context.req, () => context._matchedRoute?.toString());
    if (shedder.enter(context)) return next();
    return new Promise<Admission>((decide) => shedder.wait(context, context.res, decide)).then((decision) => {
      if (decision === 'admit') return next();
      // Middleware in front logs this status even if the client has left.
      context.status = REJECTION.status;
      context.set(shedder.headers);
      return decision === 'reject' && reject(context);
    });
  };
}
