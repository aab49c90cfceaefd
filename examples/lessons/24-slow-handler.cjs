// A server that counts its distinct visitors. No call here has Sync in its name.
const { createServer, get } = require('node:http');
const { text } = require('node:stream/consumers');

const visits = Array.from({ length: 60_000 }, (_, n) => ({ visitor: `v${n % 20_000}` }));

const server = createServer((request, response) => {
  const names = visits.map((visit) => visit.visitor);
  const distinct = names.filter((name, at) => names.indexOf(name) === at);
  response.end(JSON.stringify({ visitors: distinct.length }));
});

server.listen(0, '127.0.0.1', () => {
  const url = `http://127.0.0.1:${server.address().port}/visitors`;
  get(url, { agent: false }, async (response) => {
    console.log(await text(response));
    server.close();
  });
});
