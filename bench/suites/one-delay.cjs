// Makes one thing late on real Node, for the races that random delays do not reach. LATE names what.
const fs = require('node:fs');
const { OutgoingMessage, ServerResponse } = require('node:http');
const { Socket } = require('node:net');

const later = setTimeout;
const { push, write } = Socket.prototype;
const holdUp = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
let requests = 0;

const CASES = {
  /** The end of each connection arrives 60 ms late. */
  end() {
    Socket.prototype.push = function (chunk, ...rest) {
      return chunk === null ? !later(() => push.call(this, null) || this.read(0), 60) : push.call(this, chunk, ...rest);
    };
  },
  /** The body of each response leaves 150 ms late. */
  body() {
    const { end } = OutgoingMessage.prototype;
    const late = (method) =>
      function (...args) {
        later(() => method.apply(this, args), 150);
        return this;
      };
    ServerResponse.prototype.write = late(OutgoingMessage.prototype.write);
    ServerResponse.prototype.end = late(end);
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
  /** Each rmdir begins 100 ms late. */
  rmdir() {
    const { rmdir } = fs;
    fs.rmdir = (...args) => void later(() => rmdir(...args), 100);
  },
  /** The process is held up for 60 ms before a timer of 3 s is set, and a stat at its end begins 100 ms late. */
  'last stat'() {
    const { stat } = fs;
    let setAt = Infinity;
    globalThis.setTimeout = (callback, ms, ...args) => {
      if (ms === 3000) setAt = (holdUp(60), performance.now());
      return later(callback, ms, ...args);
    };
    fs.stat = (...args) => (performance.now() > setAt + 2500 ? later(() => stat(...args), 100) : stat(...args));
  },
  /** The process is held up for 60 ms after each timer of 100 ms is set. */
  stall() {
    globalThis.setTimeout = Object.assign((callback, ms, ...args) => {
      const timer = later(callback, ms, ...args);
      if (ms === 100) holdUp(60);
      return timer;
    }, later);
  },
};

CASES[process.env.LATE]();
