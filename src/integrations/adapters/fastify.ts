import type { FastifyPluginAsync, FastifyRequest } from 'fastify';
import { nameRoute } from '../../monitor/host/request-hints.ts';
import { createShedder, type SheddingOptions } from '../shedding/shedder.ts';

export type FastifyOptions = SheddingOptions<FastifyRequest>;

const plugin: FastifyPluginAsync<FastifyOptions> = async (app, options) => {
  const shedder = createShedder(options, (request: FastifyRequest) => request.url);
  const { status, headers, body } = shedder.rejection;
  app.addHook('onRequest', (request, reply, next) => {
    nameRoute(request.raw, () => request.routeOptions.url);
    if (shedder.enter(request)) return next();
    shedder.wait(request, (admitted) => (admitted ? next() : reply.code(status).headers(headers).send(body)));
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
