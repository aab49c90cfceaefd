export { type HttpOptions, loopscope } from '../integrations/adapters/http.ts';
