// The same work on another thread.
const { Worker } = require('node:worker_threads');

const resize = `
  const until = performance.now() + 200;
  while (performance.now() < until);
  require('node:worker_threads').parentPort.postMessage('resized');`;

setTimeout(() => console.log('timer'), 1);
new Worker(resize, { eval: true }).on('message', console.log);
console.log('asked for a resize');
