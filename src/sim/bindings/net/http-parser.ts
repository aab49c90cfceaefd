import { currentLoop } from '../../host/active-run.ts';
import { intercept } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import { internalModule } from '../../node/modules.ts';
import type { NativeMethod, ParserCallback } from '../../node/native-types.ts';
import { drainQueues } from '../../node/queues.ts';
import { forReal } from '../../node/real.ts';
import { RealStream } from '../outside/real-stream.ts';
import { modelOf } from '../stand-in.ts';
import { installHttpDate } from './http-date.ts';
import { MemoryHandle } from './memory-handle.ts';

interface Parser {
  [callback: number]: NativeMethod | null;
  socket: object | null;
  execute(bytes: Buffer): unknown;
  getCurrentBuffer?(): Buffer;
}

interface Feed {
  readonly socket: MemoryHandle | RealStream;
  /** When the request that is being read began, on the virtual clock. */
  startedAt: number | undefined;
  hasHeaders: boolean;
}

/** Parsers are recycled, between runs and the code outside them. */
const users = new WeakMap<Parser, Set<Parser>>();
const feeds = new WeakMap<object, Feed>();

/** Parses one read as the native parser does when it takes its bytes straight from the socket. */
function parse(parser: Parser, feed: Feed, bytes: Buffer, slots: Record<ParserCallback, number>): void {
  const after = {
    kOnMessageBegin: () => Object.assign(feed, { startedAt: feed.socket.loop.clock.now, hasHeaders: false }),
    kOnHeadersComplete: () => (feed.hasHeaders = true),
    // Of all its callbacks, only this one is followed by ticks and microtasks.
    kOnBody: () => drainQueues(),
    kOnMessageComplete: () => (feed.startedAt = undefined),
  };
  const restore = Object.entries(after).map(([name, follow]) => {
    const slot = slots[name as ParserCallback];
    const callback = parser[slot] ?? null;
    const wrapper: NativeMethod = (...args) => {
      const result = callback?.apply(parser, args);
      follow();
      return result;
    };
    parser[slot] = wrapper;
    return () => parser[slot] === wrapper && (parser[slot] = callback);
  });
  parser.getCurrentBuffer = () => bytes;
  try {
    const result = parser.execute(bytes);
    parser[slots.kOnExecute]?.(result);
  } finally {
    for (const undo of restore) undo();
    delete parser.getCurrentBuffer;
  }
}

/** Node keeps a parser, and all that it refers to, until its socket's `close` event, which a leftover socket never has. */
function parsersInUse(loop: Loop): Set<Parser> {
  const parsers = new Set<Parser>();
  const { freeParser } = internalModule('_http_common');
  loop.onStop(() => {
    for (const parser of parsers) if (parser.socket) forReal(() => freeParser(parser, null, parser.socket));
  });
  return parsers;
}

/** Node's HTTP server hands its sockets to a native parser, which also keeps the time for `requestTimeout`. */
export function installHttpParser(): void {
  const { HTTPParser, ConnectionsList } = nativeBinding('http_parser');
  intercept<Parser>(HTTPParser.prototype, 'initialize', (parser, _args, initialize) => {
    const loop = currentLoop();
    if (loop) users.set(parser, loop.local(parsersInUse).add(parser));
    else users.get(parser)?.delete(parser);
    return initialize();
  });
  intercept<Parser>(HTTPParser.prototype, 'consume', (parser, [handle], consume) => {
    if (currentLoop()) installHttpDate();
    const socket = modelOf(handle);
    if (!(socket instanceof MemoryHandle || socket instanceof RealStream)) return consume();
    const feed = { socket, startedAt: socket.loop.clock.now, hasHeaders: false };
    feeds.set(parser, feed);
    socket.consumer = (bytes) => parse(parser, feed, bytes, HTTPParser);
    return undefined;
  });
  intercept(HTTPParser.prototype, 'unconsume', (parser, _args, unconsume) => {
    const feed = feeds.get(parser);
    if (feed) feed.socket.consumer = undefined;
    feeds.delete(parser);
    return unconsume();
  });
  intercept<{ active(): Parser[] }>(ConnectionsList.prototype, 'expired', (list, limits, expired) => {
    const loop = currentLoop();
    if (!loop) return expired();
    const [headersMs, requestMs] = limits as [number, number];
    return list.active().filter((parser) => {
      const feed = feeds.get(parser);
      if (feed?.startedAt === undefined) return false;
      const ageMs = loop.clock.now - feed.startedAt;
      const isLate = (!feed.hasHeaders && headersMs > 0 && ageMs > headersMs) || (requestMs > 0 && ageMs > requestMs);
      if (isLate) feed.startedAt = undefined;
      return isLate;
    });
  });
}
