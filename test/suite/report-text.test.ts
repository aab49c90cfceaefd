import { expect, test } from 'vitest';
import { reportText } from '../../src/suite/report-text.ts';

const race = {
  file: 'a.test.js',
  name: 'saves',
  outcome: 'race',
  runs: 3,
  trigger: 'fails',
  command: 'loopscope test',
};
const pageLines = (tests, wantsPages) => reportText(tests, 1, (_, text) => text, wantsPages).match(/Page: .*/g);

test('a race that got no page says so, if pages were asked for', () => {
  expect(pageLines([{ ...race, page: '/pages/a.html' }, race], true)).toEqual([
    'Page: /pages/a.html',
    expect.stringContaining('none was written'),
  ]);
  expect(pageLines([race], false)).toBeNull();
});
