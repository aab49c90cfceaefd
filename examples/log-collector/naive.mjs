// The collector as it is often first written. It stalls: docs/collector.md finds out where.
import { appendFileSync, mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { analyze } from './analyze.mjs';

const dataDir = process.env.DATA_DIR ?? 'data';
mkdirSync(dataDir, { recursive: true });

async function receive(request) {
  const body = Buffer.concat(await request.toArray());
  const parsed = JSON.parse(body);
  const lines = [];
  for (const record of Array.isArray(parsed) ? parsed : [parsed]) {
    if (record.type === 'heavy') analyze(record);
    lines.push(JSON.stringify(record));
  }
  appendFileSync(join(dataDir, 'naive.ndjson'), `${lines.join('\n')}\n`);
}

const server = createServer((request, response) => {
  if (request.url === '/health') return response.end('{"status":"ok"}');
  if (request.url !== '/logs' || request.method !== 'POST') return response.writeHead(404).end();
  receive(request).then(
    () => response.writeHead(201).end(),
    (error) => response.writeHead(400).end(error.message),
  );
});

server.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', () => {
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
