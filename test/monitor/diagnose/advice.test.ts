import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { initdb, startPostgres } from '../../databases.ts';
import { root } from '../../support.ts';
import { marked, project, record } from '../support.ts';

const PACKAGES =
  'ajv bcryptjs class-transformer graphql jsonwebtoken libsql pg pino reflect-metadata sequelize typeorm';

/**
 * Each case does one job twice: `slow` as people write it, and `fixed` as the advice says. Both return what they
 * got done, which has to be the same.
 */
const IN_MEMORY = {
  bcryptjs: {
    expected: { package: 'bcryptjs', call: 'bcrypt.hash' },
    setUp: `const bcrypt = require('bcryptjs'); const scrypt = require('node:util').promisify(require('node:crypto').scrypt);`,
    slow: `return Boolean(await bcrypt.hash('made-up words', 13));`,
    fixed: `return Boolean(await scrypt('made-up words', 'salt', 64));`,
  },
  'graphql-result': {
    expected: { package: 'graphql' },
    setUp: `const { buildSchema, graphql } = require('graphql');
      const schema = buildSchema('type User { id: Int, name: String } type Query { users(count: Int): [User] }');
      const rootValue = { users: ({ count }) => sleep(1, Array(count).fill({ id: 1, name: 'a' })) };
      const query = (count) => ({ schema, rootValue, source: '{ users(count: ' + count + ') { id name } }' });`,
    slow: `return (await graphql(query(500000))).data.users.length;`,
    fixed: `return inPages(250, async () => (await graphql(query(2000))).data.users.length);`,
  },
  'class-transformer': {
    expected: { package: 'class-transformer', call: 'plainToInstance' },
    setUp: `require('reflect-metadata'); const { plainToInstance } = require('class-transformer');
      class Row {} const rows = Array(240000).fill({ id: 1, size: { width: 1 } });`,
    slow: `return plainToInstance(Row, rows).length;`,
    fixed: `return inPages(240, (page) => plainToInstance(Row, rows.slice(page * 1000, page * 1000 + 1000)).length);`,
  },
  'repeated-key': {
    expected: { package: 'jsonwebtoken', call: 'jwt.verify' },
    setUp: `const jwt = require('jsonwebtoken'); const phrase = 'made-up words'; const tokens = Array(700).fill(jwt.sign({}, phrase));
      const key = require('node:crypto').createSecretKey(phrase, 'utf8');
      for (const token of tokens) jwt.verify(token, key);`,
    // Newer OpenSSL turns a phrase down sooner, so the slow job goes on until it has been slow.
    slow: `return repeatedly(() => tokens.map((token) => jwt.verify(token, phrase)).length);`,
    fixed: `return tokens.map((token) => jwt.verify(token, key)).length;`,
  },
  'repeated-certificates': {
    setUp: `const tls = require('node:tls'); const ca = Array(4).fill(tls.rootCertificates).flat();
      const secureContext = tls.createSecureContext({ ca }); const unopened = () => new (require('node:stream').PassThrough)();`,
    slow: `return repeatedly(() => tls.connect({ socket: unopened(), ca }).on('error', () => {}).destroy().destroyed);`,
    fixed: `return tls.connect({ socket: unopened(), secureContext }).on('error', () => {}).destroy().destroyed;`,
  },
  'repeated-schema': {
    expected: { package: 'ajv' },
    setUp: `const ajv = new (require('ajv'))(); const rows = Array(400).fill({ id: 1 });
      const schema = () => ({ type: 'object', properties: { id: { type: 'integer' }, name: { type: 'string', maxLength: 9 } } });
      const check = ajv.compile(schema());`,
    slow: `return repeatedly(() => rows.filter((row) => ajv.compile(schema())(row)).length);`,
    fixed: `return rows.filter((row) => check(row)).length;`,
  },
  'repeated-formatter': {
    setUp: `const days = Array(12000).fill(new Date(0)); const zone = { timeZone: 'Asia/Seoul' };
      const formatter = new Intl.DateTimeFormat('en-GB', zone);`,
    slow: `return days.map((day) => day.toLocaleDateString('en-GB', zone)).at(-1);`,
    fixed: `return days.map((day) => formatter.format(day)).at(-1);`,
  },
  'sync-log': {
    expected: { package: 'pino', call: 'log.info', activity: 'sync-io' },
    setUp: `const pino = require('pino'); const fs = require('node:fs'); const { execSync, spawn } = require('node:child_process');
      execSync('mkfifo slow fixed');
      const logTo = (pipe, sync) => {
        const dest = fs.openSync(pipe, fs.constants.O_RDWR | fs.constants.O_NONBLOCK);
        return pino(pino.destination({ dest, sync }));
      };
      const readLater = (pipe) => spawn('sh', ['-c', 'sleep 0.6; head -n 400 ' + pipe], { stdio: 'ignore' });
      const [log, buffered, line] = [logTo('slow', true), logTo('fixed', false), 'x'.repeat(300)];`,
    slow: `readLater('slow');\n for (let n = 0; n < 400; n++) log.info(line);`,
    fixed: `readLater('fixed');\n for (let n = 0; n < 400; n++) buffered.info(line);`,
  },
  'embedded-database': {
    setUp: `const db = new (require('libsql'))(':memory:');
      db.exec('create table a as with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000) select i from n; create table b as select * from a; create index on_b on b (i)');
      const join = (table) => db.prepare('select count(*) n from a where exists (select 1 from ' + table + ' x where x.i = a.i + 0)');
      const [unindexed, indexed] = [join('(select i + 0 i from a limit -1 offset 0)'), join('b')];
      db.exec('pragma automatic_index = off');`,
    slow: `return repeatedly(() => unindexed.all()[0].n);`,
    fixed: `return indexed.all()[0].n;`,
  },
};

const ROWS = `create temp table orders (id serial primary key, note text, placed timestamptz); insert into orders (note, placed) select g::text, now() from generate_series(1, 120000) g`;
const SEQUELIZE = `const { DataTypes, Op, Sequelize } = require('sequelize');
  const db = new Sequelize(process.env.DATABASE_URL, { logging: false, pool: { max: 1 } });
  const Order = db.define('order', { note: DataTypes.TEXT, placed: DataTypes.DATE }, { timestamps: false });
  const [open, close] = [() => db.query('${ROWS}'), () => db.close()];`;

const WITH_DATABASE = {
  'sequelize-rows': {
    expected: { package: 'sequelize', call: 'Order.findAll' },
    setUp: SEQUELIZE,
    slow: `return (await Order.findAll()).length;`,
    fixed: `return inPages(120, async (page) => (await Order.findAll({ where: { id: { [Op.gt]: page * 1000 } }, order: ['id'], limit: 1000, raw: true })).length);`,
  },
  'too-many-writes': {
    expected: { package: 'sequelize', call: 'Order.bulkCreate' },
    setUp: `${SEQUELIZE} const rows = (count) => Array(count).fill({ note: 'a', placed: new Date(0) });`,
    slow: `return (await Order.bulkCreate(rows(36000))).length;`,
    fixed: `return inPages(180, async () => (await Order.bulkCreate(rows(200))).length);`,
  },
  'typeorm-rows': {
    expected: { package: 'typeorm', call: 'orders.find' },
    setUp: `const { DataSource, EntitySchema, MoreThan } = require('typeorm');
      const columns = { id: { type: 'int', primary: true }, note: { type: 'text' }, placed: { type: 'timestamptz' } };
      const Order = new EntitySchema({ name: 'orders', columns });
      const db = new DataSource({ type: 'postgres', url: process.env.DATABASE_URL, poolSize: 1, entities: [Order] });
      const orders = db.getRepository(Order);
      const [open, close] = [() => db.initialize().then(() => db.query('${ROWS.replace('120000', '400000')}')), () => db.destroy()];`,
    slow: `return (await orders.find()).length;`,
    fixed: `return inPages(200, async (page) => (await orders.find({ where: { id: MoreThan(page * 2000) }, order: { id: 'ASC' }, take: 2000 })).length);`,
  },
  'too-many-rows': {
    expected: { package: 'pg', call: 'db.query' },
    setUp: `const db = new (require('pg').Client)(process.env.DATABASE_URL);
      const [open, close] = [() => db.connect(), () => db.end()];
      const rows = (count) => 'select array_fill(now(), array[2000]) from generate_series(1, ' + count + ')';
      const oneRow = 'select array_fill(now(), array[800000])';`,
    slow: `return (await db.query(oneRow)).rows[0].array_fill.length;`,
    fixed: `return inPages(400, async () => (await db.query(rows(1))).rows[0].array_fill.length);`,
  },
};

async function expectAdviceToWork(rule, { setUp, slow, fixed, expected = {} }, env = {}) {
  const dir = project({
    'app.cjs': `const { setImmediate: turn, setTimeout: sleep } = require('node:timers/promises');
      async function inPages(pages, work) {
        let done = 0;
        for (let page = 0; page < pages; page++) done += await turn().then(() => work(page));
        return done;
      }
      function repeatedly(work) {
        for (const start = process.cpuUsage(); ; ) {
          const done = work();
          if (process.cpuUsage(start).user > 400_000) return done;
        }
      }
      ${setUp}
      async function fixed() {
        ${fixed} // FIXED
      }
      async function slow() {
        ${slow} // SLOW
      }
      setTimeout(async () => {
        if (typeof open === 'function') await open();
        const done = [await sleep(50).then(fixed), await sleep(50).then(slow)];
        require('node:assert').strictEqual(done[0], done[1]);
        if (typeof close === 'function') await close();
      }, 50);`,
  });
  for (const name of PACKAGES.split(' '))
    symlinkSync(join(root, 'node_modules', name), join(dir, 'node_modules', name));
  const { findings, status, stderr } = await record(
    dir,
    ['--threshold', rule === 'bcryptjs' ? '25' : '70', 'app.cjs'],
    { env },
  );
  const on = (marker) =>
    findings.filter(({ caller, culprit }) => (caller ?? culprit)?.line === marked(join(dir, 'app.cjs'), marker).line);
  expect(status, stderr).toBe(0);
  expect(on('SLOW')[0], stderr).toMatchObject({ rule, ...expected });
  expect(on('FIXED')).toEqual([]);
}

test.for(Object.entries(IN_MEMORY))('following the advice of %s ends the stall', ([rule, job]) =>
  expectAdviceToWork(rule, job),
);

test.skipIf(!initdb)('following the advice for each database client ends the stall', { timeout: 240_000 }, async () => {
  const DATABASE_URL = `postgres://postgres@127.0.0.1:${await startPostgres()}/postgres`;
  for (const [rule, job] of Object.entries(WITH_DATABASE)) await expectAdviceToWork(rule, job, { DATABASE_URL });
});
