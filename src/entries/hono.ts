export { type HonoOptions, loopscope } from '../integrations/adapters/hono.ts';
