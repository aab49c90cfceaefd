// Holds the process up for STALL_MS now and then, where a timer is set or fires, as a busy machine would.
const timers = require('node:timers');

const cell = new Int32Array(new SharedArrayBuffer(4));
const { random } = Math;
const mayStall = () => random() < 0.2 && Atomics.wait(cell, 0, 0, Number(process.env.STALL_MS));

for (const name of ['setTimeout', 'setInterval']) {
  const original = timers[name];
  function stalling(callback, ms, ...args) {
    // The runners' own timeouts are left alone.
    if (typeof callback !== 'function' || ms >= 2000) return original(callback, ms, ...args);
    mayStall();
    return original(
      function (...given) {
        mayStall();
        return callback.apply(this, given);
      },
      ms,
      ...args,
    );
  }
  globalThis[name] = timers[name] = Object.assign(stalling, original);
  for (const key of Object.getOwnPropertySymbols(original)) stalling[key] ??= original[key];
}
