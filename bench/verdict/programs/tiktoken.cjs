const { getEncoding } = require('js-tiktoken');
function count(text) {
  const encoder = getEncoding('cl100k_base'); // YOURS
  return encoder.encode(text).length;
}
let n = 0;
const t = setInterval(() => {
  count('hello there');
  if (++n == 3) clearInterval(t);
}, 500);
