import { currentLoop } from '../../host/active-run.ts';
import { intercept } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { errno, nativeBinding } from '../../node/bindings.ts';
import type { JsStream, NativeRequest, NativeStream } from '../../node/native-types.ts';
import { forReal, real } from '../../node/real.ts';
import { divertCompletion } from '../native.ts';
import { carrierOver } from './carrier.ts';
import { currentRead, reportRead, waitingWrite, WRITE_METHODS } from './stream-base.ts';

/** The run that each TLS layer was made in. */
const owners = new WeakMap<object, Loop>();

function carry(loop: Loop, socket: NativeStream, onError: (status: number) => void): JsStream {
  const carrier = carrierOver(loop, socket);
  socket.onread = (memory) => {
    const { count, offset } = currentRead(memory);
    if (count > 0) carrier.readBuffer(new Uint8Array(memory!, offset, count));
    else if (count === errno('EOF')) carrier.emitEOF();
    else if (count < 0) onError(count);
    return undefined;
  };
  return carrier;
}

/** A write that has nothing to send is ended from a native immediate, which the virtual loop has to wait for. */
function relayCompletion(loop: Loop, request: NativeRequest): void {
  const code = 'write to a TLS socket';
  const handle = loop.open(code, { outside: 'awaited' });
  forReal(() => real.setImmediate(() => handle.close()));
  const complete = divertCompletion(request, (...results) => {
    const run = () => complete(...results);
    if (loop.isDriving) run();
    else if (!loop.hasStopped) loop.ready({ stream: request, code, io: 'process', run });
  });
}

/** TLS is Node's own, with real handshakes and certificates, over a socket in memory or outside. */
export function installTls(onOutsideWrite: (loop: Loop, socket: NativeStream) => void): void {
  if (!process.versions.openssl) return;
  const binding = nativeBinding('tls_wrap');
  intercept(binding, 'wrap', (_binding, args, wrap) => {
    const loop = currentLoop();
    if (!loop) return wrap();
    const socket = args[0] as NativeStream;
    const onError = (count: number) => void reportRead(tls, tls.onread, { count, offset: 0, memory: undefined });
    if ('connect' in socket && !owners.has(socket)) args[0] = carry(loop, socket, onError);
    const tls = wrap() as NativeStream;
    // Nothing else keeps the carrier from being collected.
    Object.assign(tls, { carrier: args[0] });
    owners.set(tls, loop);
    return tls;
  });
  for (const method of WRITE_METHODS) {
    intercept<{ _parent: NativeStream }>(binding.TLSWrap.prototype, method, (tls, [given], write) => {
      const loop = currentLoop();
      if (!loop) return write();
      if (!owners.has(tls)) onOutsideWrite(loop, tls._parent);
      const result = write();
      const request = waitingWrite(given, result);
      if (request && owners.has(tls)) relayCompletion(loop, request);
      return result;
    });
  }
}
