'use strict';
// An ordinary small service: Express, a Redis lookup, a PostgreSQL query and a JSON answer.
const express = require('express');
const Redis = require('ioredis');
const pg = require('pg');

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 10 });
const redis = new Redis(process.env.REDIS_URL);
const app = express();

app.get('/orders/:id', async (request, response) => {
  const session = await redis.get(`session:${request.params.id}`);
  const { rows } = await pool.query('select id, md5(id::text) as note from generate_series($1::int, $1::int + 19) id', [
    request.params.id,
  ]);
  response.json({ session, orders: rows });
});
app.get('/health', (_request, response) => response.end('ok'));
app.get('/render', (_request, response) => {
  for (const until = performance.now() + 120; performance.now() < until; );
  response.end();
});
// A stall that has no route until callbacks are followed.
app.get('/stall', (_request, response) => {
  setTimeout(() => {
    for (const until = performance.now() + 150; performance.now() < until; );
    response.end();
  });
});
app.get('/usage', (_request, response) => response.json(process.cpuUsage()));
app.get('/spans', (_request, response) => response.json(globalThis.healthSpansMs ?? []));
app.get('/quit', (_request, response) => response.end(() => process.exit()));

const server = app.listen(0, '127.0.0.1', () => console.log(server.address().port));
server.keepAliveTimeout = 600_000;
