import { createServer } from 'node:http';

let stored = 0;

export const server = createServer((request, response) => {
  if (request.url !== '/logs') return response.end('ok');
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', function saveLogs() {
    const text = Buffer.concat(chunks).toString();
    const records = JSON.parse(text);
    stored += records.length;
    response.writeHead(201).end(`${stored}`);
  });
});
