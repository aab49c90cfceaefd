// Advice for well-known packages. Each entry has a test in which following it ends the stall.
import { SQLITE_CALL } from '../built-ins.ts';
import type { Facts } from '../facts.ts';
import { elsewhere, type Rule, ranIn, YIELD } from './rule.ts';

const DATABASE_CLIENT =
  /^(?:pg(?:-\w+)?|postgres(?:-\w+)?|mysql2?|mariadb|tedious|mssql|oracledb|mongodb|mongoose|bson|ioredis|redis-parser|@redis\/client|knex|objection|bookshelf|kysely|drizzle-orm|@prisma\/client|@mikro-orm\/\w+|sequelize|typeorm)$/;
const EMBEDDED_DATABASE = /^(?:better-sqlite3|libsql|sql\.js)$/;
const SLEEPING_CPU_SHARE = 0.2;
const WRITES = /(?:insert|save|create|upsert|update|values|bulk|persist|flush)\w*$/i;
const CONNECTS = /(?:connect\w*|init\w*|sync|synchronize|migrat\w*|authenticate)$/i;

const callOf = ({ line }: Facts) => line?.call?.split('.').at(-1) ?? '';
const usesDatabase = (facts: Facts) =>
  [facts.called, facts.culpritPackage].some((name) => DATABASE_CLIENT.test(name ?? '')) &&
  !CONNECTS.test(callOf(facts));
const runsSqlite = ({ called, hasSqlite, activity, native }: Facts) =>
  EMBEDDED_DATABASE.test(called ?? '') || (hasSqlite && activity === 'native' && SQLITE_CALL.test(native ?? 'run'));
const isWriting = (facts: Facts) =>
  WRITES.test(callOf(facts)) || ranIn(facts, /:(?:bulkCreate|bulkInsert\w*|createInsertExpression|insertMany)$/);
const readsWith = (name: string) => (facts: Facts) => facts.called === name && usesDatabase(facts);

export const PACKAGE_RULES: Rule[] = [
  {
    name: 'too-many-writes',
    applies: (facts) => usesDatabase(facts) && isWriting(facts),
    advice: () => 'Write fewer rows in each call, in batches of a few hundred, and await each batch.',
  },
  {
    name: 'sequelize-rows',
    applies: readsWith('sequelize'),
    advice: () => 'Fetch fewer rows at a time, with `limit`, or pass `raw: true` to skip building a model for each.',
  },
  {
    name: 'typeorm-rows',
    applies: readsWith('typeorm'),
    advice: (facts) =>
      ranIn(facts, /^typeorm:.*RelationId/, 0.2)
        ? 'TypeORM compares every row with every other to fill a @RelationId. Declare the foreign key as a plain @Column, or fetch fewer rows at a time, with `take`.'
        : 'Fetch fewer rows at a time, in pages with `take`, and load only the columns and relations that you use.',
  },
  {
    name: 'too-many-rows',
    applies: usesDatabase,
    advice: () =>
      'Fetch fewer rows at a time, in pages or through a cursor or stream, and only the fields that you use.',
  },
  {
    name: 'database-lock',
    applies: (facts) => runsSqlite(facts) && (facts.cpuShare ?? 1) < SLEEPING_CPU_SHARE,
    advice: (facts) =>
      `SQLite used almost no CPU: it waited for another connection's lock, or for the disk. Use WAL mode and keep other writers' transactions short, or open the database in ${elsewhere(facts)}.`,
  },
  {
    name: 'embedded-database',
    applies: (facts) => runsSqlite(facts) && facts.iterations.length === 0,
    advice: (facts) =>
      `SQLite runs the query on this thread. Make it read fewer rows, with an index or a limit, or open the database in ${elsewhere(facts)}.`,
  },
  {
    name: 'bcryptjs',
    applies: ({ called, culpritPackage }) => (called ?? culpritPackage) === 'bcryptjs',
    advice: (facts) =>
      `bcryptjs hashes in JavaScript on this thread, even when it is awaited. Use crypto.scrypt or the native bcrypt package, which run in the thread pool, or hash in ${elsewhere(facts)}.`,
  },
  {
    name: 'graphql-result',
    applies: (facts) =>
      ranIn(facts, /^(?:graphql|@graphql-tools\/executor):(?:completeValue|completeListValue|executeFields?)$/),
    advice: () =>
      'graphql resolves and checks each field of each item in one go. Return fewer items, by paging the list, or send bulk data as one custom scalar.',
  },
  {
    name: 'class-transformer',
    applies: (facts) => ranIn(facts, /^class-transformer:/) && facts.iterations.length === 0,
    advice: () =>
      `class-transformer walks each property of each object. Convert fewer objects in each call, with ${YIELD} between the slices, or map the fields yourself.`,
  },
];
