import { expect, test } from 'vitest';
import { bindingBehind } from '../../src/source/bindings.ts';
import { callAt } from '../../src/source/line-calls.ts';
import { outlineOf } from '../../src/source/outline.ts';
import { SourceText } from '../../src/source/text.ts';

test("an outline holds a TypeScript function's own calls, and not those of the functions inside it", () => {
  const text = new SourceText(`class Store {
    async load<T>(id: string, { fresh = now() } = {}): Promise<{ rows: T[] }> {
      const raw = await this.db?.query<Row[]>(\`select \${quote(id)} }\`); // not(this)
      for (const row of raw) {
        rows.map((row) => hidden(row), { method() { hidden(); } });
      }
      return /[}(]/.test(id) ? JSON.parse(raw) : null;
    }
    other() { hidden(); }
  }`);
  const outline = outlineOf(text, text.text.indexOf('load'));
  expect(outline.calls.map(({ line, path }) => `${line} ${path.join('.')}`)).toEqual([
    '3 this.db.query',
    '3 quote',
    '5 rows.map',
    '7 .test',
    '7 JSON.parse',
  ]);
  expect(outline).toMatchObject({ firstLine: 2, lastLine: 8, loops: [{ line: 4, endLine: 6 }], awaitLines: [3] });
});

test('an outline holds compiled calls of imports, and tagged templates', () => {
  const text = new SourceText('function f() {\n(0, orders_1.load)(1);\nsql`select 1`;\n}');
  expect(outlineOf(text, 0).calls.map(({ line, name }) => `${line} ${name}`)).toEqual(['2 load', '3 sql']);
});

test.for([
  ['const all = await Order.^findAll({ where: pick(a) });', 'Order.findAll'],
  ['const all = ^await this.orders.find<Order>();', 'orders.find'],
  ["if (ok) return db.getRepository(entity('a')).^find();", 'db.getRepository(…).find'],
  ['return (0, bcryptjs_1.hash)^(words, 12);', 'hash'],
  ['const rows = await ^rowsPromise;', null],
])('the call in %j is %j', ([line, call]) => {
  expect(callAt(line.replace('^', ''), line.indexOf('^'))).toBe(call);
});

test('a name leads to the package that it was imported or made from', () => {
  const text = new SourceText(`import { Repository } from 'typeorm';
    const db = require('knex')({}); const { z } = require('zod/v4'); const own = require('./own');
    const Rows = z.array(z.string());
    class Orders { constructor(private orders: Repository<Order>) {} }`);
  const modules = ['db.select', 'Rows.parse', 'this.orders.find', 'own.find'].map(
    (call) => bindingBehind(text, call.split('.'))?.module,
  );
  expect(modules).toEqual(['knex', 'zod', 'typeorm', undefined]);
});
