const { PNG } = require('pngjs');
const png = new PNG({ width: 1800, height: 1800 });
setTimeout(function save() {
  png
    .pack() // YOURS
    .on('data', () => {})
    .on('end', () => console.log('done'));
}, 300);
