const _ = require('lodash');
const rows = Array.from({ length: 2500 }, (_, id) => ({ id, size: { w: id } }));
setTimeout(function dedupe() {
  const sorted = _.sortBy(rows, 'id');
  const unique = _.uniqWith(sorted, _.isEqual); // YOURS
  console.log(unique.length);
}, 300);
