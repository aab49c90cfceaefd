import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import type { JsStream, NativeStream } from '../../node/native-types.ts';
import { modelOf } from '../stand-in.ts';
import { setOwnImmediate } from '../timers.ts';
import { waitingWrite } from './stream-base.ts';

/** The layers that have to stay in memory while a carrier has a write under way. */
const layersAbove = new WeakMap<object, object[]>();
const heldLayers = new Set<object[]>();

/**
 * If a TLS layer is collected with a write under way, it tells the HTTP/2 session above it from inside the garbage
 * collector, and Node crashes. A run can end in the middle of a write, and these then stay for good.
 */
export function holdDuringWrites(carrier: object, layers: object[]): void {
  layersAbove.set(carrier, layers);
}

/** TLS and HTTP/2 would write to a socket natively. Over this stream they go through the socket's model. */
export function carrierOver(loop: Loop, socket: NativeStream): JsStream {
  const carrier = new (nativeBinding('js_stream').JSStream)();
  const { WriteWrap, ShutdownWrap, kLastWriteErr } = nativeBinding('stream_wrap');
  return Object.assign(carrier, {
    // Node aborts without this, if bytes come after the layer above has let go.
    onread() {},
    isClosing: () => false,
    onreadstart: () => socket.readStart(),
    onreadstop: () => socket.readStop(),
    onshutdown(request: object): number {
      const oncomplete = (status: unknown) => carrier.finishShutdown(request, status as number);
      return socket.shutdown(Object.assign(new ShutdownWrap(), { oncomplete }));
    },
    onwrite(request: object, buffers: Uint8Array[]): number {
      const layers = layersAbove.get(carrier);
      if (layers) heldLayers.add(layers);
      // The run has ended with its sockets, and its code must hear no more of them.
      if (loop.hasStopped && modelOf(socket)) return 0;
      const own = kLastWriteErr === undefined ? new WriteWrap() : null;
      const bytes = Buffer.concat(buffers);
      const result = socket.writeBuffer(own, bytes);
      const release = () => layers && heldLayers.delete(layers);
      if (typeof result === 'number' && result !== 0) return (release(), result);
      const finish = (status: unknown) => {
        release();
        carrier.finishWrite(request, status as number);
      };
      const waiting = waitingWrite(own, result);
      if (waiting) Object.assign(waiting, { oncomplete: finish, bytes });
      // Both also wait for the check phase when a socket takes a write at once.
      else setOwnImmediate(finish, 0);
      return 0;
    },
  });
}
