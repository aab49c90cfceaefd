import type { Context, Middleware } from 'koa';
import { nameRoute } from '../../monitor/host/request-hints.ts';
import { createShedder, type SheddingOptions } from '../shedding/shedder.ts';

export type KoaOptions = SheddingOptions<Context>;

/**
 * Koa middleware that sheds load and names routes. Use it before body parsers and routers.
 *
 * @example app.use(loopscope({ exempt: ['/health'] }))
 */
export function loopscope(options: KoaOptions = {}): Middleware {
  const shedder = createShedder(options, (context: Context) => context.originalUrl);
  const { status, headers, body } = shedder.rejection;
  return (context, next) => {
    nameRoute(context.req, () => context._matchedRoute?.toString());
    if (shedder.enter(context)) return next();
    return new Promise<boolean>((decide) => shedder.wait(context, decide)).then((admitted) => {
      if (admitted) return next();
      context.status = status;
      context.set(headers);
      context.body = body;
    });
  };
}
