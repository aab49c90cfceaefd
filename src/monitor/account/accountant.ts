import type { StartingLine } from '../host/origins.ts';
import { readField } from '../host/read-field.ts';
import { attempt, hints } from '../host/request-hints.ts';
import type { FollowedRequest } from '../host/requests.ts';
import { CHECK, NESTED, TIMERS, UNKNOWN } from '../host/resource-kinds.ts';
import { Exchange, NO_SCOPE, type AsyncOwner, Tag } from '../host/tags.ts';
import type { Batcher } from './batcher.ts';
import { packDetail } from './messages.ts';
import { Polls } from './polls.ts';
import { criticalPath, firstStep, type RequestStep } from './steps.ts';

/** A request with a longer critical path is counted, but not explained. */
const MAX_PATH_STEPS = 10_000;
/** Callbacks of one owner that come closer together than this are one segment of the timeline. */
const JOINED_WITHIN_MS = 0.1;
/** The monitor's own callbacks, which a trace leaves out. */
const OWN_TURN = -1;
/** An answer that goes on being sent for longer is a stream. */
const LONG_LIVED_MS = 10_000;
/** By this age, a request has been routed. */
const ROUTED_WITHIN_MS = 500;
/** For all open requests together. A step takes about 200 bytes. */
const MAX_OPEN_STEPS = 100_000;

type Timer = { _idleStart: number; _idleTimeout: number };
type SocketHandle = { getpeername?(into: object): number; handle?: SocketHandle };
type SentHeaders = { _header?: string | null; sentHeaders?: Record<string, unknown>; headersSent?: boolean };

function isLongLived({ response, answeringSince, isHttp2 }: FollowedRequest, at: number): boolean {
  if (!response) return false;
  if (answeringSince > 0 && at - answeringSince > LONG_LIVED_MS) return true;
  const sent = response as SentHeaders;
  return String(isHttp2 ? sent.sentHeaders?.['content-type'] : readField(sent, '_header')).includes(
    'text/event-stream',
  );
}

/** The address is read from the handle, as the socket's own getter would leave a property behind. */
function peerOf(resource: SocketHandle): string | null {
  const peer: { address?: string; port?: number } = {};
  (resource.handle ?? resource).getpeername?.(peer);
  if (!peer.address) return null;
  return peer.address.includes(':') ? `[${peer.address}]:${peer.port}` : `${peer.address}:${peer.port}`;
}

/** Reads the callbacks that the tracker follows, and keeps each request's steps and the loop's timeline. */
export class Accountant {
  /** Requests that start while this is off are not accounted for, though they can still delay those that are. */
  admits = true;
  readonly #batcher: Batcher;
  readonly #keepsEachCallback: boolean;
  readonly #polls: Polls;
  #turn = 0;
  #turnPoll = -1;
  #turnTag = new Tag(NESTED, NO_SCOPE);
  #turnResource: object | null = null;
  #turnPhase = UNKNOWN;
  #turnType = 0;
  /** The first request to have a promise resumed in this turn. */
  #turnRoot = 0;
  /** As they were when the turn began, since a driver may write again on reading an answer. */
  #turnWrittenAt = 0;
  #turnWriter = 0;
  #turnWasWrittenOnReading = false;
  #timerDueAt = 0;
  /** Our clock less the one of Node's timers, at most. */
  #timerOffsetMs = Number.POSITIVE_INFINITY;
  #last = { request: -1, origin: 0, to: 0, turn: 0 };

  constructor(batcher: Batcher, keepsEachCallback: boolean) {
    this.#batcher = batcher;
    this.#polls = new Polls(batcher.acceptQueue);
    this.#keepsEachCallback = keepsEachCallback;
  }

  startTurn(tag: Tag, resource: object, phase: number, at: number): void {
    const polls = this.#polls;
    polls.observe(at);
    this.#turnPhase = phase;
    // One read of a socket can make several callbacks.
    if (tag === this.#turnTag && polls.count === this.#turnPoll) return;
    this.#turn++;
    this.#turnPoll = polls.count;
    this.#turnTag = tag;
    this.#turnResource = resource;
    this.#turnRoot = 0;
    this.#turnWrittenAt = tag.exchange?.writtenAt ?? 0;
    this.#turnWriter = tag.exchange?.writer ?? 0;
    this.#turnWasWrittenOnReading = tag.exchange?.wasWrittenOnReading ?? false;
    if (this.#keepsEachCallback) {
      const { types } = this.#batcher;
      this.#turnType = tag.isOlder ? OWN_TURN : types.indexOf(tag.kind.type) + 1 || types.push(tag.kind.type);
    }
    if (phase !== TIMERS) return;
    const dueAt = (resource as Timer)._idleStart + (resource as Timer)._idleTimeout;
    if (at - dueAt < this.#timerOffsetMs) this.#timerOffsetMs = at - dueAt;
    this.#timerDueAt = dueAt + this.#timerOffsetMs;
  }

  /** A server has begun to read a new connection. */
  accepted(parser: Tag): void {
    parser.exchange = new Exchange();
    this.#polls.accept(parser.exchange, this.#turnTag.kind.type === 'TCPSERVERWRAP' ? this.#turnResource : null);
  }

  start(request: FollowedRequest, parser: Tag | undefined): void {
    const { startedAt } = request;
    this.#batcher.timeline.setRoute(request.number, 0);
    if (!this.admits) return;
    request.connection = parser ? (parser.exchange ??= new Exchange()) : null;
    const wasRead = request.response !== null && this.#turn > 0;
    request.arrivedAt = wasRead ? Math.min(startedAt, this.#polls.arrival(request.connection)) : startedAt;
    request.step = firstStep(this.#turn, startedAt, request.arrivedAt);
  }

  /** Labelled work inside a request has that request's steps. */
  startInside(labelled: FollowedRequest): void {
    this.#batcher.timeline.setRoute(labelled.number, 0);
    labelled.arrivedAt = labelled.startedAt;
  }

  /** A callback is about to run for `request`. The first in a turn is the one that it was waiting for. */
  resume({ root }: FollowedRequest, scope: AsyncOwner, at: number, isPromise: boolean): void {
    const latest = root.step;
    if (isPromise && this.#turnRoot === 0) this.#turnRoot = root.number;
    if (!latest) return;
    if (latest.turn !== this.#turn) {
      root.step = this.#step(root, scope.step ?? latest, scope.origin, scope.askedIn, at);
      root.step.isGuess = !isPromise && this.#turnTag.kind.serves !== 'maker';
    } else if (latest.isGuess && isPromise && scope.step !== latest) {
      latest.isGuess = false;
      if (!scope.origin || !scope.step) return;
      if (scope.askedIn === latest.askedIn) latest.origin = scope.origin;
      else
        Object.assign(latest, this.#step(root, scope.step, scope.origin, scope.askedIn, latest.from), {
          to: latest.to,
        });
    }
  }

  ran(from: number, to: number, queue: number, request: FollowedRequest | null, origin: StartingLine | null): void {
    const number = request ? request.number : 0;
    const originId = origin ? origin.id : 0;
    const step = request?.root.step;
    if (step) step.to = to;
    if (this.#turnType === OWN_TURN) return;
    const last = this.#last;
    const { timeline } = this.#batcher;
    // Nobody's time stays apart from turn to turn, as a request may yet claim it.
    const continues =
      last.request === number &&
      (number !== 0 || last.turn === this.#turn) &&
      last.origin === originId &&
      from - last.to < JOINED_WITHIN_MS;
    last.to = to;
    last.turn = this.#turn;
    if (continues && !this.#keepsEachCallback) return timeline.lengthenLast(to);
    last.request = number;
    last.origin = originId;
    const detail = packDetail(this.#turnType, this.#turnPhase, queue);
    timeline.add(from, to, number, request ? request.root.number : 0, originId, detail);
  }

  /** The socket's callback that began this turn has read this request's answer. */
  claim(request: FollowedRequest): void {
    const last = this.#last;
    if (last.turn !== this.#turn || this.#keepsEachCallback) return;
    this.#batcher.timeline.giveLastTo(request.number, request.root.number);
    last.request = request.number;
  }

  /** `isNow` says that it ends in the running callback, and has not merely been found to be over. */
  end(request: FollowedRequest, at: number, isNow: boolean): void {
    const { root, response, connection } = request;
    const batcher = this.#batcher;
    const route = batcher.name(request);
    let last = root.step;
    if (!last || request.arrivedAt === 0) return;
    const wasAbandoned = !isNow && !response?.writableEnded;
    const endedAt = isNow || wasAbandoned ? at : last.to;
    if (connection) connection.writtenAt = endedAt;
    // It was ended by a callback that serves someone else, as with an event emitter, or its client gave up.
    if (endedAt > last.to && (last.turn !== this.#turn || wasAbandoned)) {
      last = this.#step(root, last, last.asked, last.index, at);
      if (wasAbandoned) Object.assign(last, { on: null, peer: null, readyAt: at, contendedMs: 0 });
    }
    if (isLongLived(request, at)) batcher.addStream(route);
    else batcher.add(route, request, root.isUnexplained ? null : last, endedAt);
    const { onQueuedTime } = hints();
    if (onQueuedTime && isNow && response && !root.isUnexplained) {
      const queuedMs = criticalPath(last, request.startedAt).reduce((ms, step) => ms + step.from - step.readyAt, 0);
      attempt(() => onQueuedTime(queuedMs));
    }
    if (request === root) release(root);
  }

  /** Names the open requests for the timeline, and keeps their steps within bounds. */
  review(open: readonly FollowedRequest[], at: number): void {
    const steps = open.reduce((count, { step, isUnexplained }) => count + (step && !isUnexplained ? step.index : 0), 0);
    const mostSteps = steps > MAX_OPEN_STEPS ? MAX_OPEN_STEPS / open.length : MAX_PATH_STEPS;
    for (const request of open) {
      if (!request.isNamed) this.#batcher.name(request);
      request.isNamed = at - request.startedAt > ROUTED_WITHIN_MS;
      if (!request.step || request.isUnexplained) continue;
      if ((request.response as SentHeaders | null)?.headersSent) request.answeringSince ||= at;
      if (request.step.index > mostSteps || isLongLived(request, at)) stopExplaining(request);
    }
  }

  /** Lets go of the latest resource. */
  tidy(): void {
    if (this.#keepsEachCallback) this.#turnType = OWN_TURN;
    this.#turnResource = null;
  }

  #step(
    root: FollowedRequest,
    previous: RequestStep,
    origin: StartingLine | null,
    askedIn: number,
    at: number,
  ): RequestStep {
    const step = firstStep(this.#turn, at, at);
    step.index = previous.index + 1;
    step.origin = origin;
    step.askedIn = askedIn;
    if (step.index > MAX_PATH_STEPS) stopExplaining(root);
    if (root.isUnexplained) return step;
    step.previous = previous;
    step.on = this.#turnTag.kind.on;
    const since = previous.to;
    const turnOwner = this.#turnTag.scope.request?.root.number ?? 0;
    const first = this.#turnRoot || turnOwner || this.#turnWriter;
    if (first !== root.number) step.endedBy = first;
    let readyAt = this.#timerDueAt;
    // Another's immediate can end a wait of any length.
    if (this.#turnPhase === CHECK) readyAt = turnOwner === root.number ? since : at;
    else if (this.#turnPhase !== TIMERS) readyAt = this.#ioReadyAt(root, step, since);
    step.readyAt = readyAt >= since ? Math.min(readyAt, at) : since;
    return step;
  }

  #ioReadyAt(root: FollowedRequest, step: RequestStep, since: number): number {
    const polls = this.#polls;
    const { exchange, kind } = this.#turnTag;
    const { origin } = step;
    // An HTTP/2 stream's writes go through no socket of its own.
    if (kind.type === 'WRITEWRAP' && root.isHttp2) step.on = 'client';
    const isOwnSocket = exchange !== null && kind.serves === 'writer';
    if (isOwnSocket) {
      if (exchange.peer === undefined && this.#turnResource) exchange.peer = peerOf(this.#turnResource);
      step.peer = exchange.peer ?? null;
    }
    const isTakenInTurns = isOwnSocket && exchange.pipelinedUntil < polls.returnedAt;
    const wasWrittenByAnother = this.#turnWriter !== root.number;
    const answersAnother =
      this.#turnRoot === 0 ? wasWrittenByAnother && this.#turnWrittenAt < since : this.#turnRoot !== root.number;
    if (isTakenInTurns && answersAnother && this.#turnWriter !== 0)
      return polls.readiness(Math.max(since, this.#turnWrittenAt), Number.NaN);
    if (isOwnSocket) step.endedBy = 0;
    const wasHandedOver = isTakenInTurns && wasWrittenByAnother && this.#turnWasWrittenOnReading;
    const sentAt = wasHandedOver ? Math.max(since, this.#turnWrittenAt) : since;
    step.contendedMs = sentAt - since;
    const usualMs = origin && !Number.isNaN(origin.usualWaitMs) ? origin.usualWaitMs : exchange?.usualWaitMs;
    const readyAt = polls.readiness(sentAt, usualMs ?? Number.NaN);
    if (origin) origin.usualWaitMs = polls.learn(origin.usualWaitMs, sentAt);
    if (exchange) exchange.usualWaitMs = polls.learn(exchange.usualWaitMs, sentAt);
    return readyAt;
  }
}

function stopExplaining(request: FollowedRequest): void {
  const { step } = request;
  release(request);
  request.step = step;
  request.isUnexplained = true;
}

/** Breaks up a request's steps, as a pooled socket or a cached promise may keep one of them. */
export function release(request: FollowedRequest): void {
  for (let step = request.step; step; ) {
    const { previous } = step;
    step.previous = null;
    step = previous;
  }
  request.step = null;
}
