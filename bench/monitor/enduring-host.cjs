// A server that keeps compiling new scripts and, when watched, stalls once a second.
const http = require('node:http');
const vm = require('node:vm');

let stalls = 0;
let scripts = 0;
let requests = 0;

function plantedStall() {
  stalls++;
  for (let n = 0, end = Date.now() + 100; ++n % 50_000 || Date.now() < end; );
}

function compileTemplate() {
  const name = `template${++scripts}`;
  const parts = Array.from(
    { length: 10 },
    (_, n) => `function ${name}Part${n}(x) { return x + ${n}; }\nsum = ${name}Part${n}(sum);`,
  );
  return vm.runInThisContext(`(function () { let sum = 0; ${parts.join('\n')} return sum; })()`, {
    filename: `/templates/${name}.js`,
  });
}

const server = http.createServer((_request, response) => response.end(String(++requests % 4 || compileTemplate())));
server.listen(0, '127.0.0.1', () => process.send({ port: server.address().port }));
if (process.env.LOOPSCOPE_JSON) setInterval(plantedStall, 1000);
process.on('message', (command) => {
  process.send({ rssMb: process.memoryUsage.rss() / 1e6, stalls, scripts });
  if (command === 'end') process.exit();
});
