export { type KoaOptions, loopscope } from '../integrations/adapters/koa.ts';
