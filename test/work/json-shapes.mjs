// JSON documents of a given size. Each shape is made of numbered parts, so every run gets the same text.
const WORDS = 'request served from cache after retry with upstream timeout while user session expired'.split(' ');
const FOREIGN = '요청을 처리했습니다 запрос обработан 请求已处理 réessayé 🙂 تم الطلب'.split(' ');

const scatter = (n) => Math.imul(n + 1, 2654435761) >>> 0;
const sentence = (n, words) => Array.from({ length: 7 }, (_, i) => words[(scatter(n * 7 + i) >>> 8) % words.length]);
const record = (n, words = WORDS) => ({
  id: n,
  time: new Date(1.7e12 + n * 137).toISOString(),
  level: n % 9 ? 'info' : 'error',
  message: sentence(n, words).join(' '),
  durationMs: (scatter(n) % 100000) / 100,
  user: { id: `u${scatter(n).toString(36)}`, admin: n % 50 === 0 },
  tags: [words[n % words.length], words[n % 5]],
});

function parts(bytes, part, separator = ',') {
  const made = [];
  for (let size = 0; size < bytes; size += Buffer.byteLength(made.at(-1)) + 1) made.push(part(made.length));
  return made.join(separator);
}

const records = (bytes, words) => `[${parts(bytes, (n) => JSON.stringify(record(n, words)))}]`;

function tree(bytes, n = 1) {
  const children = bytes < 110 ? [] : [0, 1, 2].map((i) => tree((bytes - 44) / 3, n * 3 + i));
  return `{"id":${n},"name":"${WORDS[n % WORDS.length]}","children":[${children.join(',')}]}`;
}

export const shapes = {
  array: (bytes) => records(bytes),
  object: (bytes) => `{${parts(bytes, (n) => `"k${scatter(n).toString(36)}":${JSON.stringify(record(n))}`)}}`,
  wrapped: (bytes) => `{"page":1,"data":{"old":${records(bytes / 2)},"new":${records(bytes / 2)}},"next":null}`,
  pretty: (bytes) => `[\n${parts(bytes, (n) => JSON.stringify([record(n)], null, 2).slice(2, -2), ',\n')}\n]`,
  'non-ascii': (bytes) => records(bytes, FOREIGN),
  tree: (bytes) => tree(bytes),
  deep: (bytes) => `[${parts(bytes, (n) => `${'{"next":['.repeat(500)}${n}${']}'.repeat(500)}`)}]`,
  numbers: (bytes) => `[${parts(bytes, (n) => String((scatter(n) % 1e6) / (n % 2 ? 1 : 100)))}]`,
  'small-keys': (bytes) => `{${parts(bytes, (n) => `"key-${scatter(n).toString(36)}":"${WORDS[n % WORDS.length]}"`)}}`,
  string: (bytes) => JSON.stringify(parts(bytes, (n) => sentence(n, WORDS).join(' '), ' ')),
  escapes: (bytes) => JSON.stringify(records(bytes * 0.88)),
};
