// Run with --latency crypto=100. Five jobs of 100 ms each, and a pool of four threads.
const { randomBytes } = require('node:crypto');

const began = Date.now();
for (let job = 0; job < 5; job++) {
  randomBytes(32, () => console.log(`done after ${Math.round((Date.now() - began) / 100) * 100} ms`));
}
