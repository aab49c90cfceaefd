import type { FastifyPluginAsync, FastifyReply, FastifyRequest, RegisterOptions } from 'fastify';
import { hints, nameRoute } from '../../monitor/host/request-hints.ts';
import type { SheddingOptions } from '../shedding/options.ts';
import { createShedder, REJECTION } from '../shedding/shedder.ts';

/** Like a route's handler, it calls `reply.send`, returns the payload, or throws. */
type Reject = (request: FastifyRequest, reply: FastifyReply) => unknown;

export type FastifyOptions = SheddingOptions<FastifyRequest, Reject>;

const sendText: Reject = (_request, reply) => reply.type(REJECTION.type).send(REJECTION.body);
const templateOf = (request: FastifyRequest) => request.routeOptions.url;

const plugin: FastifyPluginAsync<FastifyOptions & RegisterOptions> = async (app, given) => {
  // Fastify hands its own options for `register` on to the plugin.
  const { prefix: _prefix, logLevel: _logLevel, logSerializers: _logSerializers, ...options } = given;
  const shedder = createShedder<FastifyRequest>(options, { urlOf: (request) => request.url, templateOf });
  const send = options.reject ?? sendText;
  const monitor = hints();

  async function reject(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const payload = await send(request, reply.code(REJECTION.status).headers(shedder.headers));
    if (payload !== undefined && !reply.sent) reply.send(payload);
  }

  function queue(request: FastifyRequest, reply: FastifyReply, next: (error?: Error) => void): void {
    shedder.wait(request, reply.raw, (decision) => {
      if (decision === 'admit') next();
      else if (decision === 'reject') reject(request, reply).catch(next);
    });
  }

  const name = (request: FastifyRequest) => nameRoute(request.raw, () => templateOf(request));

  // Every request runs this, so it allocates nothing.
  app.addHook('onRequest', (request, reply, next) => {
    if (monitor.onRoute) name(request);
    if (shedder.enter(request)) next();
    else queue(request, reply, next);
  });
};

/**
 * A Fastify plugin that sheds load and names routes.
 *
 * @example await app.register(loopscope, { exempt: ['/health'] })
 */
export const loopscope: FastifyPluginAsync<FastifyOptions> = Object.assign(plugin, {
  // Without this Fastify would keep the hook inside the plugin, where there are no routes.
  [Symbol.for('skip-override')]: true,
  [Symbol.for('fastify.display-name')]: 'loopscope',
});
