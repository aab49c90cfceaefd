export { type ExpressOptions, loopscope } from '../integrations/adapters/express.ts';
