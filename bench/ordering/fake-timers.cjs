// Preloaded: runs a script's timers under @sinonjs/fake-timers. Clocks stay real, or a busy-wait would never end.
const { install } = require('@sinonjs/fake-timers');

const realSetImmediate = setImmediate;
const toFake = ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'setImmediate', 'clearImmediate'];
const clock = install({ toFake });
require('node:module').syncBuiltinESMExports();
realSetImmediate(() => clock.runAllAsync());
// Timers that I/O callbacks set later get their turn too.
process.on('beforeExit', () => clock.countTimers() > 0 && clock.runAllAsync());
