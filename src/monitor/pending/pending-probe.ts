import { now } from '../clock.ts';
import type { ProbeType } from '../host/probe.ts';
import { listenToProcess } from '../host/process-listener.ts';
import { readField } from '../host/read-field.ts';
import { requestProbe, trackerProbe } from '../host/request-probe.ts';
import type { FollowedRequest } from '../host/requests.ts';
import { guarded } from '../warn.ts';
import { AwaitWatch } from './await-watch.ts';
import { HolderWatch } from './holder-watch.ts';
import { PENDING, type RawPending, type RawRequest } from './messages.ts';

const FIRST_LOOK_MS = 50;
const LOOK_EVERY_MS = 250;
/** Looks are spaced so that they take no more than this share of the thread's time. */
const TIME_SHARE = 0.002;
const UNANSWERED_AFTER_MS = 1000;
const MAX_ROUTES = 10;
/** A server that continues more promises than this between two looks is too busy to have them all watched. */
const BUSY_SERVER_PROMISES = 2000;
const BUSY_SERVER_PAUSE_MS = 5000;

/** A response that has begun is a stream, and a body that is still being read is the client's doing. */
function isUnanswered({ response, incoming, isOver, startedAt }: FollowedRequest, at: number): boolean {
  if (!response || isOver || at - startedAt < UNANSWERED_AFTER_MS) return false;
  return !readField(response, 'headersSent') && !(incoming?.complete === false && incoming.readableFlowing);
}

function unansweredAmong(open: FollowedRequest[], awaits: AwaitWatch, at: number): RawRequest[] {
  const unanswered = open.filter((request) => isUnanswered(request, at));
  if (unanswered.length === 0) return [];
  const chains = awaits.chainsByRequest();
  const routes = new Map<string, RawRequest>();
  for (const request of unanswered.sort((a, b) => a.startedAt - b.startedAt)) {
    const route = request.route();
    const chain = chains.get(request) ?? (request.lastAsked ? [request.lastAsked.line] : []);
    const group = routes.get(route) ?? { route, count: 0, waitedMs: at - request.startedAt, chain };
    group.count++;
    if (routes.size < MAX_ROUTES) routes.set(route, group);
  }
  return [...routes.values()];
}

/**
 * Keeps the watchdog told of what this thread has not finished. A signal ends a process with no warning, and a handler
 * for it would change how the host ends, so it reports as it goes.
 */
export const pendingProbe: ProbeType = {
  name: 'pending',
  start({ probes, watchdog, ownWork }) {
    const { tracker } = probes.acquire(trackerProbe);
    const { requests } = probes.acquire(requestProbe);
    const holders = new HolderWatch(tracker, requests.origins);
    const awaits = new AwaitWatch();
    const startedAt = now();
    let lookAt = startedAt + FIRST_LOOK_MS;
    let watchAwaitsAt = 0;
    let madeAtLastLook = 0;
    let hasRunOutOfWork = false;
    let lastSent = JSON.stringify({ holders: [], requests: [], awaits: [] });

    function send(pending: RawPending): void {
      // A wait that only grows is news each time that it doubles.
      const summary = JSON.stringify(pending, (key, value) =>
        key === 'waitedMs' ? Math.floor(Math.log2(value / 625)) : value,
      );
      if (summary !== lastSent) watchdog.send(PENDING, pending);
      lastSent = summary;
    }

    function look(at: number): void {
      const listed = holders.list();
      const isServing = listed.some(({ kind }) => kind === 'connection');
      if (isServing && awaits.made - madeAtLastLook > BUSY_SERVER_PROMISES) {
        awaits.stop();
        watchAwaitsAt = at + BUSY_SERVER_PAUSE_MS;
      }
      madeAtLastLook = awaits.made;
      if (at >= watchAwaitsAt) awaits.start();
      awaits.look();
      send({ holders: listed, requests: unansweredAmong(requests.open.all, awaits, at), awaits: [] });
      const affordableMs = (now() - at) / TIME_SHARE;
      lookAt = at + Math.min(at - startedAt, Math.max(LOOK_EVERY_MS, Math.min(affordableMs, 8 * LOOK_EVERY_MS)));
    }

    const onOutOfWork = guarded(() => {
      hasRunOutOfWork = true;
      ownWork(() => awaits.lookAtAll());
    });
    const stopListening = listenToProcess('beforeExit', onOutOfWork);
    awaits.start();

    return {
      onBeat(at) {
        hasRunOutOfWork = false;
        holders.onBeat();
        if (at >= lookAt) ownWork(() => look(at));
      },
      onFlush(next) {
        if (next !== 'end') return;
        // A failure has its own message. Node exits with 13 when a top-level await never finishes.
        const isSilent =
          hasRunOutOfWork && [0, 13].includes(Number(process.exitCode ?? 0)) && holders.list().length === 0;
        send({ holders: [], requests: [], awaits: isSilent ? awaits.unfinished() : [] });
      },
      stop() {
        stopListening();
        awaits.stop();
        holders.stop();
        probes.release(requestProbe);
        probes.release(trackerProbe);
      },
    };
  },
};
