import { execFileSync } from 'node:child_process';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump, load, loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { freePort } from '../../../ports.mjs';
import { findProgram, root, scratchDir, start } from '../../../support.ts';
import { APP, culprit, eventually, get, startApp } from './support.ts';

const promtool = findProgram('promtool');
const prometheus = findProgram('prometheus');
const deploy = (name) => join(root, 'deploy', name);
const read = (name) => readFileSync(deploy(name), 'utf8');

test.skipIf(!promtool)('the scrape configuration is valid, and the rules pass their tests', () => {
  expect(String(execFileSync(promtool, ['check', 'config', deploy('prometheus.yml')]))).toContain('SUCCESS');
  expect(String(execFileSync(promtool, ['test', 'rules', deploy('rules.test.yml')]))).toContain('SUCCESS');
});

test("the manifest's command and environment answer each of its probes", async () => {
  const [container] = loadAll(read('kubernetes.yaml'))[0].spec.template.spec.containers;
  const env = Object.fromEntries(container.env.map(({ name, value }) => [name, value]));
  expect(env.LOOPSCOPE_HOST).toBe('0.0.0.0');
  expect(Number(env.LOOPSCOPE_READY_PORTS)).toBe(container.ports[0].containerPort);
  const port = await freePort();
  const ports = { LOOPSCOPE_PORT: await freePort(), LOOPSCOPE_READY_PORTS: port, PORT: port };
  const app = await startApp({ ...env, ...ports }, [...container.command.slice(1, -1), APP]);
  await app.ready();
  for (const { httpGet } of [container.startupProbe, container.readinessProbe, container.livenessProbe]) {
    expect(container.ports.find(({ name }) => name === httpGet.port).containerPort).toBe(Number(env.LOOPSCOPE_PORT));
    expect((await app.status(httpGet.path)).status).toBe(200);
  }
});

test.skipIf(!prometheus)(
  'Prometheus finds the line that costs three instances most, and fills every panel',
  async () => {
    const apps = await Promise.all([1, 2, 3].map(() => startApp({ LOOPSCOPE_ROUTES: '1' })));
    const dir = scratchDir();
    const config = load(read('prometheus.yml'));
    config.global = { scrape_interval: '500ms', evaluation_interval: '500ms' };
    config.scrape_configs[0].static_configs[0].targets = apps.map(({ port }) => `127.0.0.1:${port}`);
    writeFileSync(join(dir, 'prometheus.yml'), dump(config));
    copyFileSync(deploy('rules.yml'), join(dir, 'rules.yml'));
    const port = await freePort();
    const flags = [`--config.file=${dir}/prometheus.yml`, `--storage.tsdb.path=${dir}/data`];
    start(prometheus, [...flags, `--web.listen-address=127.0.0.1:${port}`]);
    const query = async (expr) =>
      JSON.parse((await get(port, `/api/v1/query?query=${encodeURIComponent(expr)}`)).text).data.result;

    // The longest stall is the search's, but the report costs the fleet more.
    await apps[0].ask('/search/700');
    for (const app of apps) await app.ask('/report/600');
    await eventually(async () => {
      const ranked = await query('sort_desc(job_culprit:loopscope_lost_seconds:increase5m{kind="block"})');
      expect(ranked.slice(0, 2).map(({ metric }) => metric.culprit)).toEqual([culprit('report'), culprit('search')]);
      expect(Number(ranked[0].value[1])).toBeGreaterThan(1);
    });

    for (const { expr } of JSON.parse(read('grafana-dashboard.json')).panels.flatMap(({ targets }) => targets)) {
      const filled = expr.replaceAll(/\$(?:job|instance)/g, '.*').replaceAll(/\$__(?:range|rate_interval)/g, '1m');
      await eventually(async () => {
        await Promise.all(['/report/20', '/search/20', '/'].map(apps[0].ask));
        expect(await query(filled), filled).not.toEqual([]);
      });
    }
  },
);
