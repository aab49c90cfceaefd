import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { DelayTally } from '../../../../src/model/delay.ts';
import { GroupState } from '../../../../src/monitor/watchdog/status/group-state.ts';
import { labelsOf } from '../../../../src/monitor/watchdog/status/labels.ts';
import { prometheusText } from '../../../../src/monitor/watchdog/status/prometheus.ts';
import { MAX_LABEL_SETS, LabelledTally } from '../../../../src/monitor/watchdog/status/tally.ts';
import { Totals } from '../../../../src/monitor/watchdog/status/totals.ts';
import { findProgram } from '../../../support.ts';

const promtool = findProgram('promtool');
const quiet = { delay: new DelayTally().read(), blockedMs: 0, utilization: 0, poolWaitMs: null };

test.each([
  ['/srv/app', '/srv/app/lib/a b.js', 'lib/a b.js:7'],
  ['/srv/app', '/home/kim/node_modules/x/node_modules/y/i.js', 'node_modules/y/i.js:7'],
  ['/srv/app', '/srv/application/private/a.js', 'a.js:7'],
  ['/', '/home/kim/a.js', 'a.js:7'],
  ['/srv/app', 'node:internal/fs/utils', 'node:internal/fs/utils:7'],
  ['/srv/app', 'data:text/javascript,const key = 1', 'data::7'],
])('from %s, %s is labelled %s', (cwd, file, label) => {
  expect(labelsOf({ kind: 'block', culprit: { file, line: 7 } }, cwd).culprit).toBe(label);
});

test('label sets are capped, no time is lost, and an hour-old set makes room', () => {
  const tally = new LabelledTally('route');
  for (let index = 0; index < 10_000; index++) tally.add({ route: `/${index}` }, 1, 60, 0);
  expect(tally.rows).toHaveLength(MAX_LABEL_SETS + 1);
  expect(tally.rows.at(-1)).toMatchObject({ labels: { route: 'other' }, count: 10_000 - MAX_LABEL_SETS });
  tally.add({ route: '/0' }, 1, 60, 3_000_000);
  tally.add({ route: '/new' }, 1, 60, 3_700_000);
  const routes = tally.rows.map(({ labels }) => labels.route);
  expect(routes).toHaveLength(MAX_LABEL_SETS + 1);
  expect([routes.includes('/0'), routes.includes('/1'), routes.includes('/new')]).toEqual([true, false, true]);
});

test('the histogram counts each delay under the right bounds', () => {
  const delays = new DelayTally();
  for (const ms of [0, 1, 1.01, 25, 26, 40_000]) delays.record(ms);
  const totals = new Totals();
  totals.add({ type: 'delay', delay: delays.read() }, 0);
  const text = prometheusText(quiet, 1, totals);
  for (const [le, count] of [
    ['0.001', 2],
    ['0.0025', 3],
    ['0.025', 4],
    ['0.05', 5],
    ['30', 5],
    ['+Inf', 6],
  ]) {
    expect(text).toContain(`_bucket{le="${le}"} ${count}\n`);
  }
  expect(text).not.toContain('NaN');
});

test("users' text stays inside its label", () => {
  const totals = new Totals();
  const labels = { kind: 'block', scope: 'runtime', culprit: '한글\\"} 1\nfake 2', route: 'GET /"' };
  totals.add({ type: 'stall', labels, count: 1, ms: 60 }, 0);
  const text = prometheusText(quiet, 1, totals);
  expect(text).toContain(String.raw`culprit="한글\\\"} 1\nfake 2"} 0.06`);
  if (promtool) execFileSync(promtool, ['check', 'metrics'], { input: text });
});

test('a member that falls silent counts as blocked', () => {
  const group = new GroupState();
  group.receive({}, { type: 'snapshot', snapshot: { ...quiet, pid: 1, primaryPid: null, serving: 'listening' } }, 0);
  expect([group.processes(1000)[0].blockedMs, group.processes(40_000)[0].blockedMs]).toEqual([0, 40_000]);
});

test('request times add up by route, state and cause of queueing', () => {
  const totals = new Totals();
  const behind = [
    ['GET /b', 30],
    [null, 10],
  ];
  const times = { route: 'GET /a', count: 2, runningMs: 4, queuedMs: 40, waitingMs: 100, clientMs: 0, behind };
  for (let count = 0; count < 2; count++) totals.add({ type: 'route', times }, 0);
  const text = prometheusText(quiet, 1, totals);
  expect(text).toContain('loopscope_route_requests_total{route="GET /a"} 4\n');
  expect(text).toContain('loopscope_route_time_seconds_total{route="GET /a",state="waiting"} 0.2\n');
  expect(text).toContain('loopscope_route_queued_seconds_total{route="GET /a",behind="background"} 0.02\n');
  if (promtool) execFileSync(promtool, ['check', 'metrics'], { input: text });
});
