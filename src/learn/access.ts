// The server runs any code that it is sent, so it answers only the page that it served.
import { timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { LoopscopeError } from '../model/errors.ts';

const refusal = (why: string) =>
  new LoopscopeError('LOOPSCOPE_LEARN_REFUSED', `${why} Open the address that loopscope learn printed.`);

function isSecret(given: string, secret: string): boolean {
  const [ours, theirs] = [Buffer.from(secret), Buffer.from(given)];
  return ours.length === theirs.length && timingSafeEqual(ours, theirs);
}

/** What a request asks for: the part of its path after `/SECRET/`. Throws unless the request may be answered. */
export function admit(
  { headers: { host, origin }, method, url = '', socket }: IncomingMessage,
  secret: string,
): string {
  // A site that points its own name at this machine (DNS rebinding) is told by that name.
  if (!['127.0.0.1', 'localhost'].some((name) => host === `${name}:${socket.localPort}`)) {
    throw refusal('The request names another host or port.');
  }
  // A browser sends Origin with every POST, and with any request that another site's script makes.
  if (origin === undefined ? method !== 'GET' : origin !== `http://${host}`) {
    throw refusal("The request did not come from this server's own page.");
  }
  const [, given = '', route = ''] = /^\/([^/?]*)\/([^?]*)/.exec(url) ?? [];
  if (!isSecret(given, secret))
    throw refusal('The address lacks the secret, which is new each time the command starts.');
  return route;
}
