import type { Context, MiddlewareHandler } from 'hono';
import { createShedder, type SheddingOptions } from '../shedding/shedder.ts';

export type HonoOptions = SheddingOptions<Context>;

/**
 * Hono middleware, for `@hono/node-server`, that sheds load and names routes.
 *
 * @example app.use(loopscope({ exempt: ['/health'] }))
 */
export function loopscope(options: HonoOptions = {}): MiddlewareHandler {
  const shedder = createShedder(options, (context: Context) => new URL(context.req.url).pathname);
  const { status, headers, body } = shedder.rejection;
  return (context, next) => {
    //ROUTE hono
    if (shedder.enter(context)) return next();
    return new Promise<boolean>((decide) => shedder.wait(context, decide)).then<Response | void>((admitted) =>
      admitted ? next() : context.body(body, status, headers),
    );
  };
}
