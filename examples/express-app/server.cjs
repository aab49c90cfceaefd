// loopscope run examples/express-app/server.cjs
const bcrypt = require('bcryptjs');
const express = require('express');
const yaml = require('js-yaml');
const { marked } = require('marked');

const app = express();
app.use(express.text({ limit: '20mb' }));

app.get('/health', (_request, response) => response.send('ok'));

app.post('/login', (request, response) => {
  const password = request.body.trim();
  const hash = bcrypt.hashSync(password, 11);
  response.json({ length: hash.length });
});

app.post('/notes/:note/preview', async (request, response) => {
  const markdown = await Promise.resolve(request.body);
  const html = marked.parse(markdown);
  response.json({ length: html.length });
});

app.post('/config', (request, response) => {
  const config = yaml.load(request.body);
  response.json({ services: Object.keys(config).length });
});

const server = app.listen(process.env.PORT ?? 3000, '127.0.0.1', () => console.log(`port ${server.address().port}`));
