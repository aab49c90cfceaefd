import { Refusal } from './refusal.mjs';

/** How long a refused client may go on sending. Many read no answer until they have sent everything. */
const LINGER_MS = 10_000;

/** The request listener. `isDraining` says whether connections should close after their answer. */
export function createRoutes({ intake, health, log, isDraining }) {
  function send(response, status, body, headers = {}) {
    headers['content-type'] = 'application/json';
    headers['content-length'] = Buffer.byteLength(body);
    if (isDraining()) headers.connection = 'close';
    response.writeHead(status, headers).end(body);
  }

  /** The busiest path. With no body and no header of its own, the answer is one cheap write. */
  function acknowledge(response) {
    if (isDraining()) response.setHeader('connection', 'close');
    response.statusCode = 201;
    response.end();
  }

  function refuse(request, response, { status, code, message, details }, headers = {}) {
    if (status === 503) headers['retry-after'] = '1';
    send(response, status, JSON.stringify({ code, message, ...details }), headers);
    if (request.complete) return void request.resume();
    const timer = setTimeout(() => request.complete || request.destroy(), LINGER_MS).unref();
    request.on('data', () => {}).once('close', () => clearTimeout(timer));
  }

  let lastLogged;
  function refusalFor(error) {
    if (error instanceof Refusal) return error;
    // The requests of one group fail with the same error.
    if (error !== lastLogged) log({ level: 'error', message: 'upload failed', error: String(error) });
    lastLogged = error;
    if (!error.syscall) return new Refusal(500, 'INTERNAL', "Nothing was stored. See the collector's log.");
    return new Refusal(503, 'STORAGE_FAILED', `Nothing was stored (${error.code}). Send the same request again later.`);
  }

  function postLogs(request, response) {
    intake.receive(request, response).then(
      () => acknowledge(response),
      (error) => response.destroyed || refuse(request, response, refusalFor(error)),
    );
  }

  const getHealth = (_request, response) => send(response, 200, JSON.stringify(health()));
  const routes = new Map([
    ['/logs', { POST: postLogs }],
    ['/health', { GET: getHealth, HEAD: getHealth }],
  ]);

  return (request, response) => {
    const methods = routes.get(request.url) ?? routes.get(request.url.split('?', 1)[0]);
    if (!methods) return refuse(request, response, new Refusal(404, 'NOT_FOUND', 'Use POST /logs or GET /health.'));
    if (methods[request.method]) return methods[request.method](request, response);
    const allow = Object.keys(methods).join(', ');
    refuse(request, response, new Refusal(405, 'METHOD_NOT_ALLOWED', `Use ${allow}.`), { allow });
  };
}
