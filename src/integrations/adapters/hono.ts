import type { Context, MiddlewareHandler } from 'hono';
import { nameRoute } from '../../monitor/host/request-hints.ts';
import type { SheddingOptions } from '../shedding/options.ts';
import { createShedder, type Admission, REJECTION } from '../shedding/shedder.ts';

export type HonoOptions = SheddingOptions<Context, (context: Context) => Response | Promise<Response>>;

const sendText = (context: Context) => context.text(REJECTION.body);

/**
 * Hono middleware, for `@hono/node-server`, that sheds load and names routes.
 *
 * @example app.use(loopscope({ exempt: ['/health'] }))
 */
export function loopscope(options: HonoOptions = {}): MiddlewareHandler {
  const shedder = createShedder<Context>(options, {
    urlOf: (context) => new URL(context.req.url).pathname,
    templateOf,
  });
  const reject = options.reject ?? sendText;
  return (context, next) => {
    const { incoming, outgoing } = context.env ?? {};
    if (incoming) nameRoute(incoming, () => templateOf(context));
    // A call of `app.request` and an upgrade to a WebSocket have no response of Node's to watch.
    if (!outgoing || shedder.enter(context)) return next();
    const decided = new Promise<Admission>((decide) => shedder.wait(context, outgoing, decide));
    return decided.then<Response | void>((decision) => {
      if (decision === 'admit') return next();
      context.status(REJECTION.status);
      for (const [name, value] of Object.entries(shedder.headers)) context.header(name, value);
      return decision === 'reject' ? reject(context) : sendText(context);
    });
  };
}

/**
 * The first match with a method is the handler; what matches every method is, as a rule, middleware.
 * This reads the request, not `hono/route`, whose `require` and `import` copies do not share their symbols.
 */
function templateOf({ req: { matchedRoutes, routeIndex } }: Context): string | undefined {
  return (matchedRoutes.slice(routeIndex).find(({ method }) => method !== 'ALL') ?? matchedRoutes[routeIndex])?.path;
}
