// From a poll callback: queue an immediate, end a socket, and destroy it once the end is sent.
const { connect, createServer } = require('node:net');

const server = createServer((accepted) => {
  server.close();
  setImmediate(() => console.log('check: immediate'));
  accepted.end(() => {
    console.log('pending: end was sent');
    accepted.destroy();
  });
  accepted.on('close', () => console.log('close: socket'));
});
server.listen(0, '127.0.0.1', () => connect(server.address().port, '127.0.0.1').resume());
