const from = require('from2');
let n = 0;
setTimeout(() => {
  const numbers = from.obj((size, next) => next(null, ++n < 3e6 ? n : null)); // YOURS
  numbers.on('data', () => {}); // YOURS
}, 300);
