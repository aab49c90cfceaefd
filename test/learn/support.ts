import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { dist, scratchDir, startNode } from '../support.ts';

/** Starts `loopscope learn` on a free port, with a temporary folder of its own. It ends with the test. */
export async function startLearn(args = [], options = {}) {
  const temporary = scratchDir();
  const learn = startNode([dist('cli'), 'learn', '--port', '0', ...args], { env: { TMPDIR: temporary }, ...options });
  await expect.poll(() => learn.output.stdout + learn.output.stderr, { timeout: 60_000 }).toContain('Ctrl-C');
  return { ...learn, temporary, url: /http\S+/.exec(learn.output.stdout)[0] };
}

/** A request as the page makes it, unless `headers` says otherwise. With a `body` it is a POST. */
export async function send(url, { body, headers = {}, signal } = {}) {
  const all = Object.entries({ ...(body && { origin: new URL(url).origin }), ...headers }).filter(([, value]) => value);
  const sent = request(url, { method: body ? 'POST' : 'GET', headers: Object.fromEntries(all), signal, agent: false });
  const [response] = await once(sent.end(typeof body === 'object' ? JSON.stringify(body) : body), 'response');
  return response.on('error', () => {});
}

/** Every reply to a task. */
export async function perform(url, task, script) {
  const answer = await text(await send(url + task, { body: { name: 'script.cjs', ...script } }));
  return answer
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}
