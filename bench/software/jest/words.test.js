const { marked } = require('../../../node_modules/marked/lib/marked.umd.js');

test('renders a long document', async () => {
  await new Promise((resolve) => setTimeout(resolve, 20));
  expect(marked.parse('Some *text* and a [link](/a).\n\n'.repeat(20_000))).toContain('<em>');
});
