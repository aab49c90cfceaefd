// Writes a small program that mixes the ways to schedule work. One seed always gives one program.
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

const MODULES = { fs: 'fs', crypto: 'crypto', dns: 'dns', net: 'net', timers: 'timers/promises', zlib: 'zlib' };

// Lines are printed at the end, because a first write to stdout stalls Node for milliseconds.
// With JITTER set, real runs pause briefly at random, to bring out more of their orders.
const HELPERS = `
const lines = [];
const handles = [];
let jitterLeftMs = JITTER;
function spin(ms) { const end = process.hrtime.bigint() + BigInt(Math.round(ms * 1e6)); while (process.hrtime.bigint() < end); }
function log(line) {
  lines.push(line);
  if (jitterLeftMs <= 0 || Math.random() < 0.6) return;
  const ms = Math.random() * jitterLeftMs;
  jitterLeftMs -= ms;
  spin(ms);
}
const onError = (error) => log('caught ' + error.message);
process.on('uncaughtException', onError);
`;

/** A test's body gives the lines that were logged by then. */
const BODY_MS = 100;

function randomBlock(seed, isBody) {
  const random = xoroshiro128plus(Math.imul(seed + 1, 0x9e3779b1));
  const between = (least, most) => uniformInt(random, least, most);
  const pick = (list) => list[between(0, list.length - 1)];
  const delay = () => pick([0, 0, 1, 1, 2, 3, 5, 10, 10, 20]);
  let callbacksLeft = between(3, 7);
  let ioLeft = 2;
  let names = 0;

  const deferrals = [
    (f) => `handles.push(setTimeout(${f}, ${delay()}));`,
    (f) => `handles.push(setTimeout(${f}, ${delay()}));`,
    (f) => `setTimeout(${f}, ${delay()}).unref();`,
    (f) =>
      `{ let beats = 0; const id = setInterval(() => { if (++beats === 2) clearInterval(id); (${f})(); }, ${delay()}); }`,
    (f) => `handles.push(setImmediate(${f}));`,
    (f) => `handles.push(setImmediate(${f}));`,
    (f) => `setImmediate(${f}).unref();`,
    (f) => `process.nextTick(${f});`,
    (f) => `queueMicrotask(${f});`,
    (f) => `Promise.resolve().then(${f});`,
    (f) => `(async () => { await null; await timers.setImmediate(); })().then(${f});`,
    (f) => `timers.setTimeout(${delay()}).then(${f});`,
    (f) => `AbortSignal.timeout(${delay()}).addEventListener('abort', ${f});`,
    (f) => (isBody ? `setImmediate(${f});` : `process.once('beforeExit', ${f});`),
    (f) =>
      `{ const { port1, port2 } = new MessageChannel(); port2.once('${pick(['message', 'close'])}', ${f}); ` +
      `port2.on('message', () => port${between(1, 2)}.close()); port1.postMessage(0); }`,
  ];
  const io = [
    (f) => `fs.stat('.', ${f});`,
    (f) => `fs.readFile(process.argv[1], ${f});`,
    (f) => `fs.promises.access('.').then(${f});`,
    (f) => `crypto.randomBytes(8, ${f});`,
    (f) => `zlib.deflate('text', ${f});`,
    (f) => `dns.lookup('localhost', ${f});`,
    (f) =>
      `{ const server = net.createServer((socket) => { socket.end('x'); server.close(); }).listen(0, '127.0.0.1', () => ` +
      `net.connect(server.address().port, '127.0.0.1').once('${pick(['connect', 'data', 'end', 'close'])}', ${f}).resume()); }`,
  ];
  const actions = [
    () => `spin(${pick([1, 2, 3, 6, 12])});`,
    () => `handles.at(${between(-2, 1)})?.[Symbol.dispose]();`,
    () => `handles.splice(${between(-2, 1)}, 1)[0]?.refresh?.();`,
    () => `handles.at(${between(-2, 1)})?.unref();`,
  ];

  function block(depth) {
    const name = `step ${names++}`;
    const statements = [`${isBody ? 'if (isOver) return; ' : ''}log('${name}');`];
    for (let left = depth === 0 ? between(2, 4) : between(0, 2); left > 0; left--) {
      if (callbacksLeft > 0) {
        callbacksLeft--;
        const defer = pick(between(1, 4) === 1 && ioLeft-- > 0 ? io : deferrals);
        statements.push(defer(`() => {\n${block(depth + 1)}\n}`));
      }
      if (between(1, 5) === 1) statements.push(pick(actions)());
    }
    statements.push(depth > 0 && between(1, 12) === 1 ? `throw new Error('${name}');` : `log('${name} ends');`);
    return statements.join('\n');
  }

  return { block: block(0), isModule: between(1, 4) === 1 };
}

const importsOf = (block, isModule) =>
  Object.entries(MODULES)
    .filter(([name]) => block.includes(`${name}.`))
    .map(([name, id]) => (isModule ? `import ${name} from 'node:${id}';` : `const ${name} = require('node:${id}');`))
    .join('\n');

export function randomProgram(seed) {
  const { block, isModule } = randomBlock(seed, false);
  const source = `${importsOf(block, isModule)}
const JITTER = Number(process.env.JITTER ?? 0);${HELPERS}
process.on('exit', () => console.log(lines.join('\\n')));
${block}
`;
  return { name: `program-${seed}.${isModule ? 'mjs' : 'cjs'}`, source };
}

/** The same kind of program as the body of a test: the source of a function of `require` and `JITTER`. */
export function randomBody(seed) {
  const { block } = randomBlock(seed, true);
  return `${importsOf(block, false)}${HELPERS}
let isOver = false;
const over = new Promise((resolve) => setTimeout(resolve, ${BODY_MS}));
${block}
return over.then(() => {
  isOver = true;
  process.off('uncaughtException', onError);
  return lines.join('\\n');
});`;
}
