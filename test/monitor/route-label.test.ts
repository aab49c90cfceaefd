import { expect, test } from 'vitest';
import { routeLabel } from '../../src/monitor/route-label.ts';
import { segmentsIn } from '../../src/monitor/watchdog/route-literals.ts';
import { node } from '../support.ts';
import { project, record, spin } from './support.ts';

const SOURCE = `
  routes['/api/v2/user-profiles'] = list;
  if (line === 'PUT /files/:name/raw') store();
  if (/^\\/reset\\/(\\w+)$/.test(url)) reset();
  router.get(\`\${base}/oauth2/getToken\`, token);
  if (parts[1] === 'users') show();
  app.post('/hooks/xKqPzRmWvT', hook);
  const owner = 'ada';`;
const known = new Set(segmentsIn(SOURCE));

test.for([
  ['GET /', 'GET /'],
  ['GET /api/v2/user-profiles/42?token=abc', 'GET /api/v2/user-profiles/:id'],
  ['PUT /files/Private_Scan.pdf/raw', 'PUT /files/:id/raw'],
  ['GET /reset/qzkxwvbnmrtplk', 'GET /reset/:id'],
  ['POST /graphql', 'POST /graphql'],
  ['GET /_next/static/ada.js', 'GET /_next/static/:id'],
  ['GET /users/ada', 'GET /users/:id'],
  ['POST /hooks/xKqPzRmWvT', 'POST /hooks/:id'],
  ['GET /oauth2/getToken;jsessionid=1', 'GET /oauth2/getToken'],
  ['GET http://user:secret@example.com/api', 'GET /api'],
  ['GET /a/b/c/d/e/f/g/h/i', 'GET /:id/:id/:id/:id/:id/:id/:id/:id/*'],
])('%s is labelled %s', ([line, label]) => {
  expect(routeLabel(line, (segment) => known.has(segment))).toBe(label);
});

const FILES = {
  'routes/people.mjs': `export const isResults = (url) => /^\\/people\\/[^/]+\\/results$/.test(url);`,
  'app.mjs': `import http from 'node:http';
    import { isResults } from './routes/people.mjs';
    const server = http.createServer((request, response) => {
      if (isResults(request.url)) ${spin(200)}
      response.end();
    });
    const get = () => new Promise((done) => http.get({ port: server.address().port, host: '127.0.0.1', path: process.argv[2], agent: false }, done));
    server.listen(0, '127.0.0.1', () => setTimeout(() => get().then(get).then(() => server.close()), 1000));`,
};

test('a segment is shown when an imported module spells it out, and nothing else of the path is kept', async () => {
  const cwd = project(FILES);
  const args = ['app.mjs', '/people/kim.lee/results'];
  const [run, production] = await Promise.all([
    record(cwd, args),
    node(['--require', 'loopscope/register', ...args], { cwd }),
  ]);
  expect(run.findings[0].route).toBe('GET /people/:id/results');
  expect(production.stderr).toContain('GET /people/:id/results');
  expect(JSON.stringify([run, production])).not.toContain('kim.lee');
});
