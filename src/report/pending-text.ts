import type { Place } from '../model/finding.ts';
import { formatMs, formatPlace, packageOf, plural, printable } from '../model/format.ts';
import type { Holder, HolderKind, Pending, StuckAwait, UnansweredRequest } from '../model/pending.ts';
import type { Header } from '../model/recording.ts';
import type { Paint } from './terminal-text.ts';

const MAX_ROWS = 12;

/** For each kind: its noun, the word before its detail, the verb for making it, and how to let the process go. */
const WORDS: Record<HolderKind, [noun: string, link: string, made: string, release: string]> = {
  interval: ['interval', 'of', 'set', 'clear the interval'],
  timeout: ['timeout', 'of', 'set', 'clear the timeout'],
  immediate: ['immediate', '', 'set', 'stop setting immediates'],
  server: ['server', 'on', 'opened', 'close the server'],
  socket: ['socket', 'to', 'opened', 'end the socket, or the client that owns it'],
  udp: ['UDP socket', 'on', 'opened', 'close the UDP socket'],
  watcher: ['file watcher', 'on', 'started', 'close the watcher'],
  child: ['child', 'running', 'started', 'end the child process'],
  worker: ['worker thread', 'running', 'started', 'terminate the worker'],
  port: ['message port', '', 'opened', 'close the port'],
  stdin: ['reader of standard input', '', 'started', 'pause standard input, or close its readline interface'],
  channel: ['channel to the parent process', '', 'opened', 'call process.disconnect()'],
  connection: ['connection', '', 'accepted by the server', "close the server's connections"],
  job: ['job in the thread pool', 'for', 'started', ''],
  handle: ['handle', 'for', 'opened', ''],
};

function counted(count: number, noun: string): string {
  if (count === 1) return `${noun.startsWith('i') ? 'an' : 'a'} ${noun}`;
  return noun === 'child' ? `${count} children` : `${count} ${noun.replace(/(?= (?:of|to|in) )|$/, 's')}`;
}

function callbackText(callback: Place, cwd: string): string {
  const dependency = packageOf(callback.file);
  if (dependency) return `, which belongs to ${dependency}`;
  return `, which calls ${callback.function.startsWith('(') ? 'the function' : callback.function} at ${formatPlace(callback, cwd)}`;
}

function holderText({ kind, detail, count, openedAt, callback }: Holder, cwd: string): string {
  const [noun, link, made] = WORDS[kind];
  const what = `${counted(count, noun)}${detail ? ` ${link} ${detail}` : ''}`;
  if (openedAt) return `${what}, ${made} at ${formatPlace(openedAt, cwd)}`;
  return callback ? what + callbackText(callback, cwd) : what;
}

const functionText = (place: Place) =>
  ({ '(top level)': 'the top level', '(anonymous)': 'an async function' })[place.function] ?? `${place.function}()`;

/** "main() waited at job.js:12, for load() at db.js:3" */
function awaitText({ stack }: StuckAwait, verb: string, cwd: string): string {
  return stack
    .toReversed()
    .map((place, depth) =>
      depth === 0
        ? `${functionText(place)} ${verb} at ${formatPlace(place, cwd)}`
        : `for ${functionText(place)} at ${formatPlace(place, cwd)}`,
    )
    .join(', ');
}

export function unansweredText(request: UnansweredRequest, cwd: string): string {
  const { route, count, waitedMs, stack } = request;
  const what = count === 1 ? `${route} has` : `${plural(count, 'request')} to ${route} have`;
  const where = stack.length > 0 ? `: ${awaitText(request, 'waits', cwd)}` : '';
  return printable(`${what} had no answer for ${count === 1 ? '' : 'up to '}${formatMs(waitedMs)}${where}.`);
}

function holderLines(holders: Holder[], subject: string, cwd: string, paint: Paint): string[] {
  if (holders.length === 0) return [];
  const rows = holders.slice(0, MAX_ROWS).map((holder) => `  ${printable(holderText(holder, cwd))}`);
  const releases = [...new Set(holders.map(({ kind }) => WORDS[kind][3]))].filter(Boolean).slice(0, 3);
  return [
    paint('bold', `loopscope: ${subject} held open by:`),
    ...rows,
    ...(holders.length > MAX_ROWS ? [`  and ${holders.length - MAX_ROWS} more`] : []),
    ...(releases.length > 0 ? [`  ${paint('green', 'To let it exit:')} ${releases.join('; ')}.`] : []),
  ];
}

const NEVER_SETTLED =
  'Nothing was left that could settle that promise. Look for a path that never calls resolve or reject, or an event that had already fired.';

/** What each process had not finished. Empty where there is nothing to say. */
export function pendingText(all: Pending[], headers: Header[], tense: 'is' | 'was', paint: Paint): string {
  const processes = headers.filter(({ launcher }) => !launcher);
  return processes
    .flatMap(({ pid, hostname, title, cwd }) => {
      const threads = all.filter((pending) => pending.pid === pid && pending.hostname === hostname);
      const main = threads.find(({ threadId }) => threadId === 0);
      const name = processes.length > 1 ? printable(`${title} (pid ${pid})`) : 'The process';
      // A worker's own holders matter only if the worker holds the process.
      const waitsForWorker = main?.holders.some(({ kind }) => kind === 'worker');
      return threads
        .toSorted((a, b) => a.threadId - b.threadId)
        .flatMap(({ threadId, holders, requests, awaits }) => {
          const subject = threadId === 0 ? name : `Worker thread ${threadId}`;
          return [
            ...awaits.map((each) =>
              paint('bold', printable(`loopscope: ${subject} exited while ${awaitText(each, 'waited', cwd)}.`)),
            ),
            ...(awaits.length > 0 ? [`  ${NEVER_SETTLED}`] : []),
            ...requests.map((request) => `loopscope: ${unansweredText(request, cwd)}`),
            ...(threadId === 0 || waitsForWorker ? holderLines(holders, `${subject} ${tense}`, cwd, paint) : []),
          ];
        });
    })
    .join('\n');
}
