// Run with --latency crypto=100. Five jobs of 100 ms each, and a pool of four threads.
const { pbkdf2 } = require('node:crypto');

const hash = (done) => pbkdf2('password', 'salt', 1, 32, 'sha256', done);
const began = Date.now();
for (let job = 0; job < 5; job++) {
  hash(() => console.log(`done after ${Math.round((Date.now() - began) / 100) * 100} ms`));
}
