import type { Context, MiddlewareHandler } from 'hono';
import { nameRoute } from '../../monitor/host/request-hints.ts';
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
    if (context.env?.incoming) nameRoute(context.env.incoming, () => templateOf(context));
    if (shedder.enter(context)) return next();
    return new Promise<boolean>((decide) => shedder.wait(context, decide)).then<Response | void>((admitted) =>
      admitted ? next() : context.body(body, status, headers),
    );
  };
}

/**
 * The first match with a method is the handler; what matches every method is, as a rule, middleware.
 * This reads the request, not `hono/route`, whose `require` and `import` copies do not share their symbols.
 */
function templateOf({ req: { matchedRoutes, routeIndex } }: Context): string | undefined {
  return (matchedRoutes.slice(routeIndex).find(({ method }) => method !== 'ALL') ?? matchedRoutes[routeIndex])?.path;
}
