import { expect, test } from 'vitest';
import { fileAndLine } from '../../src/model/item-name.ts';

test.each([
  ['/app/src/index.js', 'index.js:7'],
  ['/app/node_modules/emittery/index.js', 'emittery/index.js:7'],
  ['/app/node_modules/.pnpm/@a+b@1.0.0/node_modules/@a/b/lib/index.js', '@a/b/lib/index.js:7'],
  [String.raw`C:\app\node_modules\ws\lib\sender.js`, 'ws/lib/sender.js:7'],
])('a line of %s is named %s', (file, name) => {
  expect(fileAndLine({ file, line: 7, function: '' })).toBe(name);
});
