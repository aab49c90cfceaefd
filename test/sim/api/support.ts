import { createRequire } from 'node:module';

export const { simulate, explore } = createRequire(import.meta.url)('loopscope/sim');

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const failureOf = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`It passed, with ${JSON.stringify(value)}`)),
    (error) => error,
  );
