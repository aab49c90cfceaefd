import type { Place } from './finding.ts';
import { formatPlace } from './format.ts';
import type { Part } from './routes.ts';

const WAITED_FOR = {
  socket: 'a socket',
  timer: 'a timer',
  pool: 'the thread pool',
  child: 'a child process',
  worker: 'a worker thread',
  client: 'the client',
};

type Described = Pick<Part, 'kind' | 'at' | 'behind' | 'on'> & Partial<Part>;

/** Such as `POST /logs: JSON.parse at server.js:39`. */
export function describeHolder(route: string | null, at: Place | null, cwd: string, call?: string | null): string {
  const name = call ?? (at?.function === '(anonymous)' ? null : at?.function);
  const line = at && `${name ? `${name} at ` : ''}${formatPlace(at, cwd)}`;
  return [route, line].filter(Boolean).join(': ') || 'other work';
}

/** Such as `waiting at feed.js:38, db.query, 150 times in a row, for 127.0.0.1:5432`. */
export function describePart(
  { kind, at, call, behind, on, peer, times = 0, ms = 0, contendedMs = 0 }: Described,
  cwd: string,
): string {
  const place = at && formatPlace(at, cwd);
  if (kind === 'running') return place ? `running at ${place}` : 'running';
  if (kind === 'queued') return `queued behind ${describeHolder(behind, at, cwd, call)}`;
  const lacksConnection = on !== 'pool' && contendedMs > ms / 2;
  const waitedFor = lacksConnection
    ? `a free connection${peer ? ` to ${peer}` : ''}`
    : (peer ?? (on && WAITED_FOR[on]));
  const details = [
    place && `at ${place}`,
    call,
    at && times > 1 && `${times} times in a row`,
    waitedFor && `for ${waitedFor}`,
  ];
  return `waiting ${details.filter(Boolean).join(', ')}`.trimEnd();
}
