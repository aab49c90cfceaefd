// Run with --latency crypto=100. While every pool thread is busy, which still works: a file or a socket?
const { pbkdf2 } = require('node:crypto');
const { stat } = require('node:fs');
const { connect, createServer } = require('node:net');

const hash = (done) => pbkdf2('password', 'salt', 1, 32, 'sha256', done);
const began = Date.now();
const report = (what) => console.log(what, Date.now() - began < 90 ? 'at once' : 'had to wait');

for (let job = 0; job < 4; job++) hash(() => {});
stat(__filename, () => report('file'));

const server = createServer((socket) => socket.end()).listen(0, '127.0.0.1', () => {
  connect(server.address().port, '127.0.0.1', () => report('socket'))
    .on('close', () => server.close())
    .resume();
});
