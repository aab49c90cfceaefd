import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** Descriptors are shared with the application, so the status port may hold only a few. */
export const MAX_CONNECTIONS = 128;
const REQUEST_TIMEOUT_MS = 5000;
/** Longer than a scrape interval, so that a scraper's connection is not closed as it sends. */
const IDLE_TIMEOUT_MS = 75_000;

export type Page = { status: number; type: string; body: string };
export type Pages = ReadonlyMap<string, () => Page>;

export const textPage = (status: number, line: string): Page => ({
  status,
  type: 'text/plain; charset=utf-8',
  body: `${line}\n`,
});

/** An HTTP server for a few small pages, which no client can tie up. */
export function createStatusServer(pages: Pages): Server {
  // Loaded here so that a watchdog without a port does not pay for it.
  const { createServer } = process.getBuiltinModule('node:http');
  const silent = new Set<Socket>();
  /** Least recently used first. */
  const served = new Set<Socket>();
  const rendered = new Map<() => Page, Page>();

  function answer(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    if (silent.delete(socket) || served.delete(socket)) served.add(socket);
    const { status, type, body } = pageFor(request);
    const hasBody = 'transfer-encoding' in request.headers || Number(request.headers['content-length']) > 0;
    response.writeHead(status, {
      'content-type': type,
      'content-length': Buffer.byteLength(body),
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
      ...(status === 405 && { allow: 'GET, HEAD, OPTIONS' }),
      ...(hasBody && { connection: 'close' }),
    });
    response.end(body);
  }

  function pageFor({ method, url = '' }: IncomingMessage): Page {
    const page = pages.get(url.replace(/\/?(\?.*)?$/, ''));
    if (!page) return textPage(404, `Not found. There are ${[...pages.keys()].join(', ')}.`);
    // HAProxy checks with OPTIONS unless told otherwise.
    return method === 'GET' || method === 'HEAD' || method === 'OPTIONS' ? render(page) : textPage(405, 'Use GET.');
  }

  /** Once in a turn of the loop, however many requests a client pipelines. */
  function render(page: () => Page): Page {
    if (rendered.size === 0) setImmediate(() => rendered.clear());
    const result = rendered.get(page) ?? page();
    rendered.set(page, result);
    return result;
  }

  const limits = {
    headersTimeout: REQUEST_TIMEOUT_MS,
    requestTimeout: REQUEST_TIMEOUT_MS,
    connectionsCheckingInterval: 1000,
    keepAliveTimeout: IDLE_TIMEOUT_MS,
    requireHostHeader: false,
  };
  return createServer(limits, answer)
    .setTimeout(IDLE_TIMEOUT_MS)
    .on('connection', (socket: Socket) => {
      // Refusing the newcomer would let idle connections lock a probe out.
      if (silent.size + served.size >= MAX_CONNECTIONS) {
        const larger = silent.size > served.size ? silent : served;
        const [oldest] = larger;
        if (oldest) larger.delete(oldest.destroy());
      }
      silent.add(socket);
      socket.once('close', () => silent.delete(socket) || served.delete(socket));
    });
}
