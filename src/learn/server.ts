import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename } from 'node:path';
import { text } from 'node:stream/consumers';
import { LoopscopeError, messageOf } from '../model/errors.ts';
import { readTemplate } from '../report/html.ts';
import { dataScript } from '../viewer/shared/page-data.ts';
import { admit } from './access.ts';
import { readFollowed, watchFollowed } from './followed-file.ts';
import { type LearnData, MAX_SOURCE_LENGTH, type Reply, type LearnTask, TASKS } from './protocol.ts';
import { parseScript, perform, tooLarge } from './tasks.ts';

/** A page ends its own task before it starts the next, so this bounds the work of several pages together. */
const MAX_TASKS = 4;
/** JSON takes up to six bytes for a character. */
const MAX_BODY_BYTES = 6 * MAX_SOURCE_LENGTH + 1000;
const HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "frame-ancestors 'none'",
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};
const STATUSES: Record<string, number | undefined> = {
  LOOPSCOPE_LEARN_REFUSED: 403,
  LOOPSCOPE_LEARN_BAD_REQUEST: 400,
  LOOPSCOPE_LEARN_TOO_LARGE: 413,
};

const failureOf = (error: unknown) => ({
  type: 'failure' as const,
  code: error instanceof LoopscopeError ? error.code : 'LOOPSCOPE_LEARN_FAILED',
  message: error instanceof LoopscopeError ? error.message : `${messageOf(error)}. Try again.`,
});

/** Starts an answer of one reply a line. Returns how to send one, and what is aborted when the page stops listening. */
function openStream(response: ServerResponse) {
  const controller = new AbortController();
  response.on('close', () => controller.abort()).writeHead(200, { ...HEADERS, 'content-type': 'application/x-ndjson' });
  response.flushHeaders();
  const send = (reply: Reply) => {
    if (!response.writableEnded) response.write(`${JSON.stringify(reply)}\n`);
  };
  return { controller, send };
}

/** Serves the page of `learn` on loopback, and runs the scripts that it sends. */
export class LearnServer {
  readonly #secret = randomBytes(16).toString('hex');
  readonly #server = createServer((request, response) => void this.#answer(request, response));
  /** The running tasks, oldest first. */
  readonly #tasks = new Set<AbortController>();
  readonly #followed: string | undefined;

  constructor(followed: string | undefined) {
    this.#followed = followed;
  }

  /** Gives the page's address. */
  async listen(port: number): Promise<string> {
    await once(this.#server.listen(port, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/${this.#secret}/`;
  }

  /** By the time that it returns, every script has been killed and its files removed. */
  close(): void {
    for (const task of this.#tasks) task.abort();
    this.#server.close().closeAllConnections();
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const sendPage = (page: string) =>
      void response.writeHead(200, { ...HEADERS, 'content-type': 'text/html; charset=utf-8' }).end(page);
    try {
      const route = `${request.method} ${admit(request, this.#secret)}`;
      const task = TASKS.find((name) => route === `POST ${name}`);
      if (task) await this.#perform(task, request, response);
      else if (route === 'GET ') sendPage(readTemplate('learn') + dataScript(this.#pageData()));
      else if (route === 'GET order.html') sendPage(readTemplate('order'));
      else if (route === 'GET file' && this.#followed) this.#follow(this.#followed, response);
      else
        throw new LoopscopeError('LOOPSCOPE_LEARN_BAD_REQUEST', 'There is nothing at that address. Reload the page.');
    } catch (error) {
      const failure = failureOf(error);
      if (response.headersSent) return void response.end(`${JSON.stringify(failure)}\n`);
      const headers = { ...HEADERS, 'content-type': 'text/plain; charset=utf-8', connection: 'close' };
      response.writeHead(STATUSES[failure.code] ?? 500, headers).end(`${failure.message} [${failure.code}]\n`);
    }
  }

  #pageData(): LearnData {
    const path = this.#followed;
    return {
      nodeVersion: process.versions.node,
      runsTypeScript: Boolean(process.features.typescript),
      followed: path === undefined ? undefined : { name: basename(path), path, source: readFollowed(path) },
    };
  }

  #follow(path: string, response: ServerResponse): void {
    const { controller, send } = openStream(response);
    const sendFile = () => {
      try {
        send({ type: 'file', source: readFollowed(path) });
      } catch (error) {
        send(failureOf(error));
      }
    };
    watchFollowed(path, controller.signal, sendFile);
    sendFile();
  }

  async #perform(task: LearnTask, request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) throw tooLarge();
    const script = parseScript(await text(request));
    if (request.socket.destroyed) return;
    const { controller, send } = openStream(response);
    const [oldest] = this.#tasks.add(controller);
    if (this.#tasks.size > MAX_TASKS) {
      this.#tasks.delete(oldest!);
      oldest!.abort(
        new LoopscopeError('LOOPSCOPE_LEARN_BUSY', 'Other pages are running scripts. Edit this one to try again.'),
      );
    }
    try {
      await perform(task, script, { followed: this.#followed, signal: controller.signal, send });
      response.end();
    } finally {
      this.#tasks.delete(controller);
    }
  }
}
