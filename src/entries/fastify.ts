export { type FastifyOptions, loopscope } from '../integrations/adapters/fastify.ts';
