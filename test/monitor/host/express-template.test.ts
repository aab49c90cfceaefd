import { expect, test } from 'vitest';
import { expressTemplate } from '../../../src/monitor/host/express-template.ts';

test('before Express 5.3, text that a mount pattern matched without naming it stays out of the template', () => {
  const route = { path: '/posts' };
  const mount = {
    handle: { stack: [{ route }] },
    match(path) {
      this.path = /^\/users\/\w+/.exec(path)?.[0];
      return this.path !== undefined;
    },
  };
  const app = { path: () => '', _router: { stack: [mount] } };
  const request = { route, app, originalUrl: '/users/alice/posts', baseUrl: '/users/alice' };
  expect(expressTemplate(request)).toBe('/users/:id/posts');
});
