// A login server, and one client. While a login is handled, nobody else is served.
const crypto = require('node:crypto');
const { createServer, get } = require('node:http');
const { text } = require('node:stream/consumers');

const server = createServer(async (request, response) => {
  const { searchParams } = new URL(request.url, 'http://localhost');
  const user = searchParams.get('user');
  const key = crypto.pbkdf2Sync('a password', user, 3_000_000, 32, 'sha256');
  response.end(`welcome, ${user}: ${key.toString('hex', 0, 4)}`);
});

server.listen(0, '127.0.0.1', () => {
  const url = `http://127.0.0.1:${server.address().port}/login?user=ada`;
  get(url, { agent: false }, async (response) => {
    console.log(await text(response));
    server.close();
  });
});
