import { formatMs } from './format.ts';
import type { Part, Route } from './routes.ts';

/** A route whose slowest tenth is faster than this needs no advice. */
const SLOW_MS = 10;
const MAIN_SHARE = 0.25;
const IN_A_ROW_SHARE = 0.15;
const LOOP_TIMES = 5;
const MAX_ADVICE = 2;

type Account = Pick<Route, 'route' | 'slowMs' | 'slow'>;
/** Gives advice about one large part of a route's time, if the part fits. */
type Rule = (part: Part, account: Account) => string | undefined;

/** Advice goes into files and pages too, so it names a line by its file's name alone. */
const lineOf = ({ at }: Part) => (at ? `${at.file.split(/[/\\]/).at(-1)}:${at.line}` : null);
const atLine = (part: Part) => (part.at ? ` at ${lineOf(part)}` : '');
const isContended = ({ contendedMs, ms }: Part) => contendedMs > ms / 2;
const isCall = (part: Part) => part.kind === 'waiting' && part.on !== 'client' && part.on !== 'timer';

const poolTooSmall: Rule = (part) =>
  part.on !== 'pool' && isContended(part)
    ? `Requests wait${atLine(part)} for a connection that others are using. Make the pool larger, give slow queries a pool of their own, or release each connection sooner.`
    : undefined;

const threadPoolFull: Rule = (part) =>
  part.on === 'pool' && part.contendedMs > part.ms / 4
    ? `The work${atLine(part)} waits for a thread of Node's pool, which files, DNS, crypto and zlib share. Run fewer heavy jobs at once, or raise UV_THREADPOOL_SIZE if there are cores to spare.`
    : undefined;

/** Against a fast server, the driver's work on each call can outweigh the waits. */
const callsInALoop: Rule = (part, { slow }) => {
  const isHere = (other: Part) => other === part || (part.kind === 'running' && lineOf(other) === lineOf(part));
  const loop = slow.find((other) => isHere(other) && isCall(other) && other.at && other.times >= LOOP_TIMES);
  return (
    loop &&
    `Each request waits ${loop.times} times${atLine(loop)}, one after another. Fetch everything in one query or batch, or start the calls together with Promise.all.`
  );
};

const awaitsInARow: Rule = (part, { slow, slowMs }) => {
  const waits = slow.filter(
    (other) => isCall(other) && other.at && other.ms >= slowMs * IN_A_ROW_SHARE && !isContended(other),
  );
  const lines = [...new Set(waits.map(lineOf))];
  const [longest, ...others] = waits;
  // Waits that only some requests have may be those of different requests.
  if (longest !== part || lines.length < 2 || !waits.every(({ share }) => share > 0.75)) return undefined;
  const savedMs = others.reduce((ms, other) => ms + other.ms, 0);
  return `The waits at ${lines.slice(0, -1).join(', ')} and ${lines.at(-1)} come one after another. If none needs another's result, start them together with Promise.all, which would save about ${formatMs(savedMs)}.`;
};

const noisyNeighbour: Rule = (part, { route }) => {
  if (part.kind !== 'queued' || !(part.behind || part.at)) return undefined;
  if (part.behind === route)
    return `Its requests queue behind one another, so the loop has more of them than it can run. Make the work${atLine(part)} cheaper, add processes, or shed load.`;
  return `It waits for the loop while ${part.behind ?? 'work outside any request'} holds it${atLine(part)}. Make that work shorter, slice it with yieldIfDue, or move it to a worker thread or another process.`;
};

const slowPeer: Rule = (part) =>
  part.on === 'socket'
    ? `The time goes on waiting for ${part.peer ?? 'another service'}${atLine(part)}, not on this process. Look at that service or query, or cache its answer.`
    : undefined;

const slowClient: Rule = (part) =>
  part.on === 'client' ? 'The client was slow to send or to read. The server was not the cause.' : undefined;

const ownWork: Rule = (part) =>
  part.kind === 'running' && part.at
    ? `Its own work${atLine(part)} takes the time. Do less there, cache the result, or move the work to a worker thread.`
    : undefined;

const RULES = [poolTooSmall, threadPoolFull, callsInALoop, awaitsInARow, noisyNeighbour, slowPeer, slowClient, ownWork];

/** For each large part of the slowest tenth, the advice of the first rule that fits. */
export function adviceForRoute(account: Account): string[] {
  if (account.slowMs < SLOW_MS) return [];
  const advice: string[] = [];
  for (const [index, part] of account.slow.entries()) {
    if (part.ms < account.slowMs * (index === 0 ? IN_A_ROW_SHARE : MAIN_SHARE)) break;
    const rule = RULES.find((each) => each(part, account));
    if (rule && (index === 0 || rule !== slowPeer)) advice.push(rule(part, account) as string);
  }
  return [...new Set(advice)].slice(0, MAX_ADVICE);
}
