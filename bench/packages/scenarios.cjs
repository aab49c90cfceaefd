// Ordinary tests of popular packages. Each gets a `require` for the installed packages and an empty folder.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const { join } = require('node:path');
const { gzip } = require('node:zlib');

async function serving(handler, use) {
  const server = http.createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    await use(`http://127.0.0.1:${server.address().port}/`, server);
  } finally {
    server.closeAllConnections();
    await new Promise((resolve) => server.close(resolve));
  }
}

function plant(dir, names) {
  for (const name of names) {
    fs.mkdirSync(join(dir, name, '..'), { recursive: true });
    fs.writeFileSync(join(dir, name), name);
  }
}

/** Redirects, fails once, and then answers with the path, compressed. */
function unreliable() {
  const seen = new Set();
  return (request, response) => {
    if (request.url.startsWith('/old')) return response.writeHead(302, { location: request.url.slice(4) }).end();
    if (request.url === '/flaky' && seen.size < seen.add(request.url).size) return response.writeHead(503).end();
    gzip(request.url, (_error, bytes) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(bytes));
  };
}

exports.axios = (load) =>
  serving(unreliable(), async (baseURL) => {
    const client = load('axios').create({ baseURL, proxy: false, timeout: 10_000 });
    const responses = await Promise.all([client.get('old/a'), client.post('b', { n: 1 }), client.get('c')]);
    assert.deepEqual(
      responses.map(({ data }) => data),
      ['/a', '/b', '/c'],
    );
  });

exports.got = (load) =>
  serving(unreliable(), async (prefixUrl) => {
    const client = load('got').default.extend({ prefixUrl, timeout: { request: 10_000 } });
    assert.deepEqual(await Promise.all([client('flaky').text(), client('old/a').text()]), ['/flaky', '/a']);
  });

exports.undici = (load) =>
  serving(
    (request, response) => request.pipe(response),
    async (url) => {
      const pool = new (load('undici').Pool)(url, { connections: 2 });
      const echo = async (body) => (await pool.request({ path: '/', method: 'POST', body })).body.text();
      assert.deepEqual(await Promise.all(['a', 'b', 'c'].map(echo)), ['a', 'b', 'c']);
      await pool.close();
    },
  );

exports['socket.io'] = (load) =>
  serving(undefined, async (url, server) => {
    const hub = new (load('socket.io').Server)(server, { serveClient: false });
    hub.on('connection', (peer) => peer.on('double', (n, reply) => reply(n * 2)));
    const client = load('socket.io-client').io(url, { forceNew: true });
    assert.deepEqual(await Promise.all([1, 2, 3].map((n) => client.emitWithAck('double', n))), [2, 4, 6]);
    client.close();
    await hub.close();
  });

exports['proper-lockfile'] = async (load, dir) => {
  const file = join(dir, 'counter');
  fs.writeFileSync(file, '0');
  async function increment() {
    const release = await load('proper-lockfile').lock(file, { retries: { retries: 100, maxTimeout: 1000 } });
    await fs.promises.writeFile(file, String(Number(await fs.promises.readFile(file, 'utf8')) + 1));
    await release();
  }
  await Promise.all([increment(), increment(), increment()]);
  assert.equal(fs.readFileSync(file, 'utf8'), '3');
};

exports.glob = async (load, dir) => {
  const scripts = ['a/b/c.js', 'a/d/e.js', 'f/g/h/i.js', 'f/j.js', 'k/l/m.js', 'n.js'];
  plant(dir, [...scripts, 'a/b/notes.txt', 'o/p/notes.txt']);
  assert.deepEqual((await load('glob').glob('**/*.js', { cwd: dir })).sort(), scripts);
};

exports.cacache = async (load, dir) => {
  const cacache = load('cacache');
  await Promise.all([cacache.put(dir, 'a', 'same'), cacache.put(dir, 'b', 'same'), cacache.put(dir, 'c', 'other')]);
  const entries = await Promise.all(['a', 'b', 'c'].map((key) => cacache.get(dir, key)));
  assert.deepEqual(
    entries.map(({ data }) => String(data)),
    ['same', 'same', 'other'],
  );
};

exports.tar = async (load, dir) => {
  plant(dir, ['a']);
  fs.linkSync(join(dir, 'a'), join(dir, 'b'));
  await load('tar').create({ cwd: dir }, ['a', 'b']).concat();
};
