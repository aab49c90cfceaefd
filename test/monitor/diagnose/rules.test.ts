import { expect, test } from 'vitest';
import { mayBacktrack } from '../../../src/monitor/diagnose/rules/pattern-risk.ts';
import { applyRules } from '../../../src/monitor/diagnose/rules/rules.ts';
// The facts of real stalls, each cut down to its busiest frames.
import saved from './fixtures/facts.json' with { type: 'json' };

test.for([
  ['TypeORM filling a RelationId', 'typeorm-rows', /plain @Column/],
  ['a queue drained with shift', 'quadratic-shift', /by index/],
  ['find inside map', 'quadratic-search', /Map or Set/],
  ['a spread inside reduce', 'quadratic-copy', /in place/],
  ['many cheap matches', 'many-calls', /yieldIfDue.* loop at many-cheap-matches\.cjs:6/],
  ['a pattern that backtracks', 'backtracking', /quantifiers/],
  ['JSON.parse of many short lines', 'call-in-loop', /yieldIfDue/],
  ['one large JSON.parse', 'json', /parseJson/],
  ['recursion, with no loop', 'long-call', /^(?!.*yield).*less input/],
  ['a loop in a worker', 'loop', /^(?!.*worker thread).*yieldIfDue/],
  ['a Joi schema built for each row', 'repeated-schema', /joi compile it once/],
  ['a template compiled for each mail', 'repeated-schema', /handlebars compile it once/],
  ['a tokenizer built for each text', 'repeated-encoder', /once/],
  ['a from2 stream that never runs dry', 'flowing-stream', /source/],
  ['one large document in cheerio', 'long-call', /^cheerio ran for(?!.*(?:asynchronous|yield))/],
  ['gzipSync', 'sync-call', /asynchronous zlib\.gzip /],
  ['execSync', 'sync-call', /asynchronous child_process\.exec,/],
  ['one large sort', 'sort', /Sort fewer/],
  ['endless ticks', 'tick-chain', /setImmediate/],
  ['endless promises', 'promise-chain', /yieldIfDue/],
  ['objects that all survive', 'garbage-collection', /the objects that this code makes\. Make or keep fewer/],
  ['many short immediates', 'many-callbacks', /batches/],
  ['error.stack in a bundle with source maps', 'source-maps', /--enable-source-maps/],
  ['a leak up to the limit', 'heap-limit', /of its limit of 128 MB, and grows by/],
  ['console.error to a file', 'sync-log', /^console waits for each write/],
])('%s gets the rule %s', ([name, rule, advice]) => {
  expect(applyRules(saved[name])).toMatchObject({ rule, advice: expect.stringMatching(advice) });
});

const ownLoop = { ...saved['a loop in a worker'], isWorker: false };

test.for([
  ['two samples of five in the collector are chance', { samples: 5, gcShare: 0.4 }, 'loop'],
  ['twenty of fifty are not', { samples: 50, gcShare: 0.4 }, 'garbage-collection'],
  ['a search for a literal is no search of an array', { culpritText: "if (line.includes('ERROR')) count++;" }, 'loop'],
  ['a search for a value is', { culpritText: 'if (!seen.includes(id)) seen.push(id);' }, 'quadratic-search'],
  ['a constructor in a package may be set-up', { called: 'fuse.js', line: { call: 'Fuse' } }, 'building'],
  [
    "a package's Sync call into native code has another form",
    { called: 'bcrypt', line: { call: 'bcrypt.hashSync' }, activity: 'native' },
    'sync-form',
  ],
  ['a shift outside any loop is not quadratic', { culpritText: 'queue.shift();', iterations: [] }, 'long-call'],
  [
    'SQLite that sleeps is waiting for a lock',
    { hasSqlite: true, activity: 'native', native: 'run', cpuShare: 0.02 },
    'database-lock',
  ],
])('%s', ([, change, rule]) => {
  expect(applyRules({ ...ownLoop, ...change }).rule).toBe(rule);
});

test('with no line and no package there is no advice', () => {
  expect(applyRules({ ...ownLoop, line: null, iterations: [], activity: 'unknown' })).toEqual({
    kind: 'block',
    activity: 'unknown',
    advice: '',
  });
});

test('only a repeated group that repeats or chooses may backtrack', () => {
  const risky = ['^(a+)+$', '(\\w+\\s?)*$', '(?:a|ab)*c', '((ab)*c)+', '(.*a){20}'];
  const safe = ['^(\\d{4})-(\\d{2})$', '^[(+*)]+$', '\\(a+\\)+', '(?:ab)+', '(a+)(b+)?'];
  expect([...risky, ...safe].filter(mayBacktrack)).toEqual(risky);
});
