const db = require('knex')({ client: 'pg', connection: process.env.DATABASE_URL, pool: { min: 1, max: 1 } });
const sleep = require('timers/promises').setTimeout;
setTimeout(async () => {
  await db.raw('create temp table t as select g id, now() a, now() b, g::text c from generate_series(1, 300000) g');
  for (let i = 0; i < 4; i++) {
    await sleep(150);
    await db('t').select('*'); // YOURS
  }
  await db.destroy();
}, 300);
