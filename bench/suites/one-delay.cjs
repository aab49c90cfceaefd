// Makes one thing late on real Node, for the races that random delays do not reach. LATE names what.
const { Socket } = require('node:net');

const later = setTimeout;
const { push, write } = Socket.prototype;
let requests = 0;

const CASES = {
  /** The end of each connection arrives 50 ms late. */
  end() {
    Socket.prototype.push = function (chunk, ...rest) {
      return chunk === null ? !later(() => push.call(this, null) || this.read(0), 50) : push.call(this, chunk, ...rest);
    };
  },
  /** What a server writes straight after its WebSocket handshake arrives 50 ms after that. */
  'after handshake'() {
    Socket.prototype.write = function (chunk, ...rest) {
      const result = write.call(this, chunk, ...rest);
      if (String(chunk).startsWith('HTTP/1.1 101')) later(() => this.uncork(), 50, this.cork());
      return result;
    };
  },
  /** The second GET of the process leaves 300 ms late. */
  'second request'() {
    Socket.prototype.write = function (chunk, ...rest) {
      if (String(chunk).startsWith('GET ') && ++requests === 2)
        return Boolean(later(() => write.call(this, chunk, ...rest), 300));
      return write.call(this, chunk, ...rest);
    };
  },
  /** The process is held up for 60 ms after each timer of 100 ms is set. */
  stall() {
    globalThis.setTimeout = Object.assign((callback, ms, ...args) => {
      const timer = later(callback, ms, ...args);
      if (ms === 100) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
      return timer;
    }, later);
  },
};

CASES[process.env.LATE]();
