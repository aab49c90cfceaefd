import { expect, test } from 'vitest';
import { Scripts } from '../../src/source/scripts.ts';

/** Where the function at the start of `script` is found, when its map names `source`. */
function found(script, source, files = {}) {
  const map = JSON.stringify({ version: 3, sources: [source], names: [], mappings: 'AAAA' });
  const all = { [script]: 'function f() {}\n//# sourceMappingURL=a.js.map', [`${script}.map`]: map, ...files };
  const scripts = new Scripts({ pid: 1, procRoot: '/proc', readFile: (path) => all[path] ?? null });
  return scripts.sourceOf({ url: script, name: 'f', line: 1, column: 10 });
}

test.for([
  ['webpack://shop/./src/a.ts', '/srv/src/a.ts'],
  ['webpack://@acme/shop/./src/a.ts', '/srv/src/a.ts'],
  ['turbopack:///[project]/app/%5Bid%5D/my%20page.ts', '/srv/app/[id]/my page.ts'],
  ['turbopack:///%5Bproject%5D/src/a.ts', '/srv/src/a.ts'],
])('%s is the file %s', ([source, file]) => {
  expect(found('/srv/out/server/a.js', source, { [file]: 'function f() {}' }).file).toBe(file);
});

test("a package stays a package wherever its map points, and one inside the application's bundle is one too", () => {
  expect(found('/srv/node_modules/mapper/a.js', '../../src/a.ts')).toMatchObject({
    package: 'mapper',
    file: '/srv/node_modules/mapper/a.js',
  });
  expect(found('/srv/out/a.js', '../node_modules/mapper/a.js')).toMatchObject({
    package: 'mapper',
    ownership: 'dependency',
  });
});

test.for([
  ['data:text/javascript,const key = 1', 'data:'],
  ['https://kim:words@example.com/a.js?token=1#b', 'https://example.com/a.js'],
  ['file:///srv/a.js?token=1', '/srv/a.js'],
])('a script at %s is placed in %s', ([url, file]) => {
  expect(new Scripts().sourceOf({ url, name: 'f', line: 1, column: 0 }).file).toBe(file);
});
