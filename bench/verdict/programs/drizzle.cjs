const { drizzle } = require('drizzle-orm/node-postgres');
const { pgTable, integer, text, timestamp } = require('drizzle-orm/pg-core');
const pool = new (require('pg').Pool)({ connectionString: process.env.DATABASE_URL, max: 1 });
const db = drizzle(pool);
const t = pgTable('t', { id: integer('id'), a: timestamp('a'), c: text('c') });
const sleep = require('timers/promises').setTimeout;
setTimeout(async () => {
  await pool.query(
    'create temp table t as select g id, now()::timestamp a, g::text c from generate_series(1, 400000) g',
  );
  for (let i = 0; i < 4; i++) {
    await sleep(150);
    await db.select().from(t); // YOURS
  }
  await pool.end();
}, 300);
