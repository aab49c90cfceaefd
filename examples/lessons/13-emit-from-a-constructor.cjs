// Which of the two events does the listener hear?
const { EventEmitter } = require('node:events');

class Printer extends EventEmitter {
  constructor() {
    super();
    this.emit('status', 'powered');
    process.nextTick(() => this.emit('status', 'warm'));
  }
}

new Printer().on('status', (status) => console.log('heard', status));
console.log('listening');
