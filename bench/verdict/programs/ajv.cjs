const Ajv = require('ajv');
const schema = () => ({
  type: 'object',
  properties: Object.fromEntries(Array.from({ length: 20 }, (_, i) => ['f' + i, { type: 'string', maxLength: 9 }])),
});
const ajv = new Ajv();
setTimeout(function check() {
  for (let i = 0; i < 200; i++) {
    ajv.compile(schema())({ f1: 'a' }); // YOURS
  }
}, 300);
