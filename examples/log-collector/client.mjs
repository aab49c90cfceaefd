import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/** Posts `body`, or gets the URL if there is none. Rejects unless that succeeds. */
export async function send(url, body) {
  const [response] = await once(request(url, { method: body ? 'POST' : 'GET' }).end(body), 'response');
  const answer = await text(response);
  if (response.statusCode >= 300) throw new Error(`${url} answered ${response.statusCode} ${answer}`);
}

/** The slowest answer from /health, asked again and again while the bodies are uploaded in turn. */
export async function worstHealthMs(url, bodies) {
  let uploading = true;
  let worst = 0;
  async function upload() {
    for (const body of bodies) await send(`${url}/logs`, body);
  }
  async function probe() {
    while (uploading) {
      const asked = performance.now();
      await send(`${url}/health`);
      worst = Math.max(worst, performance.now() - asked);
      await sleep(1);
    }
  }
  await Promise.all([upload().finally(() => (uploading = false)), probe()]);
  return worst;
}
