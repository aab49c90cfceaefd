// And inside an I/O callback?
const { stat } = require('node:fs');

stat(__filename, () => {
  setTimeout(() => console.log('timeout'), 0);
  setImmediate(() => console.log('immediate'));
});
