import { currentLoop } from '../../host/active-run.ts';
import { intercept } from '../../host/replace.ts';
import type { Loop } from '../../loop/loop.ts';
import { nativeBinding } from '../../node/bindings.ts';
import type { NativeHandle, NativeRequest, NativeStream } from '../../node/native-types.ts';
import { guardDatagram, noteOwnPort } from '../access/network-guard.ts';
import { HANDLE_METHODS } from '../handle-model.ts';
import { modelOf, standInFor } from '../stand-in.ts';
import { RealHandle } from './real-handle.ts';

const standIn = standInFor([...HANDLE_METHODS, 'recvStart', 'recvStop']);

class DatagramSocket extends RealHandle {
  protected isActive = false;
  #isRelayed = false;

  constructor(loop: Loop, native: NativeHandle) {
    super(loop, native, 'a UDP socket');
    standIn(native, this);
  }

  recvStart(): unknown {
    if (!this.#isRelayed) this.relay('onmessage', 'UDP message');
    this.#isRelayed = this.isActive = true;
    this.update();
    return this.callReal('recvStart');
  }

  recvStop(): unknown {
    this.isActive = false;
    this.update();
    return this.callReal('recvStop');
  }

  sending(request: NativeRequest): void {
    this.track(request, 'UDP send');
  }
}

/** UDP runs for real. */
export function installDatagrams(): void {
  const { UDP } = nativeBinding('udp_wrap');
  const prototype = UDP.prototype as object;
  const guard = (address: unknown, port: unknown) => guardDatagram(() => new UDP(), String(address), Number(port));
  for (const family of ['', '6']) {
    intercept<NativeStream>(prototype, `bind${family}`, (native, _args, bind) => {
      const loop = currentLoop();
      if (loop && !modelOf(native)) new DatagramSocket(loop, native);
      const status = bind();
      if (status === 0) noteOwnPort('udp', native);
      return status;
    });
    intercept(prototype, `connect${family}`, (_native, [address, port], connect) => (guard(address, port), connect()));
    intercept(prototype, `send${family}`, (native, args, send) => {
      // A connected socket gives neither port nor address.
      if (args.length > 4) guard(args[4], args[3]);
      const status = send();
      (modelOf(native) as DatagramSocket | undefined)?.expectAnswer();
      // Above zero it has been sent already.
      if (status === 0 && args.at(-1))
        (modelOf(native) as DatagramSocket | undefined)?.sending(args[0] as NativeRequest);
      return status;
    });
  }
}
