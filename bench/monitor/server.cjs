// The host of the overhead benchmark: node server.cjs (http | express | logging)
const http = require('node:http');

const order = (id) => ({ id, items: Array.from({ length: 20 }, (_, n) => ({ sku: `sku-${n}`, cents: n * 99 })) });
const load = async (id) => order(await id);

function usage(response) {
  const { user, system } = process.cpuUsage();
  response.end(
    JSON.stringify({
      cpuMs: (user + system) / 1000,
      rssMb: process.memoryUsage.rss() / 1e6,
      ...performance.eventLoopUtilization(),
    }),
  );
}

const handlers = {
  http: () => (request, response) =>
    request.url === '/usage' ? usage(response) : response.end(JSON.stringify(order(1))),
  logging: () => {
    const app = handlers.express();
    return (request, response) => {
      console.error('request', { method: request.method, url: request.url });
      app(request, response);
    };
  },
  express: () =>
    require('express')()
      .get('/usage', (_request, response) => usage(response))
      .get('/orders/:id', async (request, response) => {
        const orders = await Promise.all([1, 2, 3].map((n) => load(request.params.id + n)));
        for (const { id } of orders) await load(id);
        response.json(orders[0]);
      }),
};

const server = http
  .createServer(handlers[process.argv[2]]())
  .listen(0, '127.0.0.1', () => console.log(server.address().port));
process.stdin.on('end', () => process.exit()).resume();
