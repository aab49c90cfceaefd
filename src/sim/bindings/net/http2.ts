// A session of HTTP/2 sends from native immediates, which the virtual loop can neither see nor choose. So while a run
// has one, the real loop gets its turns before each virtual poll, and time cannot pass what the session had to send.
import { currentLoop, markAsInside } from '../../host/active-run.ts';
import { unsupported } from '../../host/policy.ts';
import { intercept } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import type { NativeStream } from '../../node/native-types.ts';
import { forReal, real } from '../../node/real.ts';
import { RealStream } from '../outside/real-stream.ts';
import { modelOf } from '../stand-in.ts';
import { carrierOver, holdDuringWrites } from './carrier.ts';
import { MemoryHandle } from './memory-handle.ts';

/** A native immediate may queue another, as when a stream is destroyed and then its reset is sent. */
const REAL_TURNS = 3;

const owners = new WeakMap<object, Loop>();

function letSessionsSend(): Promise<void> {
  const turn = (left: number, done: () => void) => (left === 0 ? done() : real.setImmediate(turn, left - 1, done));
  return forReal(() => new Promise((resolve) => turn(REAL_TURNS, resolve)));
}

function join(loop: Loop, session: object, socket: NativeStream): object {
  owners.set(session, loop);
  markAsInside(session);
  loop.coverage.outside ??= 'an HTTP/2 session';
  loop.beforeEveryPoll.add(letSessionsSend);
  const model = modelOf(socket);
  if ('carrier' in socket) holdDuringWrites(socket.carrier as object, [socket, session]);
  // TLS already goes through a model, and so does a stream that is made in JavaScript.
  if (!(model instanceof MemoryHandle || model instanceof RealStream)) return socket;
  const carrier = carrierOver(loop, socket);
  model.consumer = (bytes) => carrier.readBuffer(bytes);
  // Nothing else keeps the carrier from being collected.
  return Object.assign(session, { carrier }).carrier;
}

export function installHttp2(): void {
  const { prototype } = nativeBinding('http2').Http2Session;
  intercept(prototype, 'consume', (session, args, consume) => {
    const loop = currentLoop();
    if (loop) args[0] = join(loop, session, args[0] as NativeStream);
    return consume();
  });
  intercept(prototype, 'request', (session, _args, request) => {
    const loop = currentLoop();
    if (loop && owners.get(session) !== loop)
      throw unsupported('An HTTP/2 session from before this run', 'Connect inside the body.');
    return request();
  });
}
