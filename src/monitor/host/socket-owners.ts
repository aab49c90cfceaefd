import { now } from '../clock.ts';
import { warnOfFault } from '../warn.ts';
import { hasLoadedBuiltIn } from './loaded-modules.ts';
import { isSameLine } from './origins.ts';
import type { Scopes } from './scopes.ts';
import { type WritingSocket, watchSocketWrites } from './socket-writes.ts';
import { Exchange, NO_SCOPE, ResourceTag, AsyncOwner, Tag } from './tags.ts';
import { kindOfOlder } from './resource-kinds.ts';

/** What a socket brings after such a silence, with nothing written since, answers nobody: it was pushed. */
const SILENCE_MS = 1000;
const PIPELINED_FOR_MS = 1000;

/** A pooled socket outlives the code that opened it. Its callbacks serve whoever last wrote to it. */
export class SocketOwners {
  lastWriteWasToClient = false;
  readonly #scopes: Scopes;
  readonly #startedAt = now();
  #stopWatching: (() => void) | undefined;
  /** The resource that began this turn, until its own callback ends. */
  #calling: Tag | null = null;
  #turn: Tag | null = null;
  #hasResumedPromise = false;
  /** The turn's socket was written to by a package, in reply to what it read. */
  #wroteBack = false;

  constructor(scopes: Scopes) {
    this.#scopes = scopes;
    if (hasLoadedBuiltIn('net')) this.#stopWatching = watchSocketWrites(this.#onWrite);
  }

  created(resource: object, tag: Tag): void {
    this.#stopWatching ??= watchSocketWrites(this.#onWrite);
    // An HTTP agent gives a socket that it reuses a new resource, around the old handle.
    const { handle } = resource as { handle?: object };
    if (handle) tag.exchange = ResourceTag.of(handle)?.exchange ?? null;
    if (handle) ResourceTag.set(handle, tag);
  }

  startTurn(tag: Tag, at: number): void {
    this.#turn = this.#calling = tag;
    this.#hasResumedPromise = this.#wroteBack = false;
    const { kind, scope, exchange } = tag;
    if (kind.serves === 'maker') return;
    if (scope.request?.hasEnded) {
      const keepsLine = kind.serves === 'writer' && scope.origin && !exchange?.wasWrittenOnReading;
      tag.scope = keepsLine ? new AsyncOwner(null, scope.origin, scope.isOwn, null, 0) : NO_SCOPE;
    }
    if (kind.serves !== 'writer' || !exchange) return;
    const wasPushed = exchange.readAt > exchange.writtenAt && at - exchange.readAt > SILENCE_MS;
    // Anyone may have written to it between two spells of following.
    if (wasPushed || (exchange.writtenAt > 0 && exchange.writtenAt < this.#startedAt)) tag.scope = NO_SCOPE;
    exchange.readAt = at;
  }

  /** A resource that calls back again, as a stream or an interval does, continues from its latest callback. */
  callbackEnded(): void {
    const tag = this.#calling;
    this.#calling = null;
    const step = tag?.scope.request?.root.step;
    if (!tag || !step || tag.scope.step === step || tag.scope !== this.#scopes.running) return;
    tag.scope = this.#scopes.continued();
  }

  /** The answer is complete, so what the driver wrote on reading it was the next one's query, taken from a queue. */
  promiseResumed(): void {
    if (this.#wroteBack && this.#turn) this.#turn.scope = NO_SCOPE;
    this.#wroteBack = false;
    this.#hasResumedPromise = true;
  }

  stop(): void {
    this.#stopWatching?.();
  }

  readonly #onWrite = (socket: WritingSocket, wrapper: () => void): void => {
    try {
      this.lastWriteWasToClient = Boolean(socket.server);
      const handle = socket._handle;
      if (!handle || socket.server || socket._isStdio) return;
      const tag = ResourceTag.of(handle) ?? ResourceTag.set(handle, new Tag(kindOfOlder(handle), NO_SCOPE));
      if (tag.kind.serves === 'writer') this.#written(tag, this.#scopes.forNew(wrapper));
    } catch (error) {
      if (!(error instanceof RangeError)) warnOfFault(error);
    }
  };

  #written(tag: Tag, writer: AsyncOwner): void {
    const exchange = (tag.exchange ??= new Exchange());
    const at = now();
    const earlier = tag.scope;
    const isUnanswered = exchange.writtenAt > exchange.readAt;
    const isAnother =
      earlier.request?.root !== writer.request?.root || (!writer.request && !isSameLine(earlier.origin, writer.origin));
    if (isUnanswered && isAnother && at - exchange.writtenAt < SILENCE_MS)
      exchange.pipelinedUntil = at + PIPELINED_FOR_MS;
    this.#wroteBack = tag === this.#turn && !this.#hasResumedPromise && !writer.isOwn;
    const step = writer.request?.root.step;
    // Another request ended this one's wait, which now takes over its connection: the wait was for that connection.
    if (step?.previous && step.endedBy !== 0 && step.endedBy === exchange.writer && at >= exchange.pipelinedUntil) {
      step.contendedMs = step.readyAt - step.previous.to;
      step.peer = exchange.peer ?? null;
    }
    exchange.wasWrittenOnReading = tag === this.#turn;
    exchange.writer = writer.request ? writer.request.root.number : 0;
    exchange.writtenAt = at;
    tag.scope = at < exchange.pipelinedUntil ? NO_SCOPE : writer;
  }
}
