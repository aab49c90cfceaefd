// Ports stay Node's own, so cloning and transfer are real. Only the moment of each event is taken over.
import threads, { type MessagePort } from 'node:worker_threads';
import { currentLoop } from '../host/active-run.ts';
import { shadow, takeOver } from '../host/replace.ts';
import type { Handle } from '../loop/handles.ts';
import type { Loop } from '../loop/loop.ts';
import { Callback, type Operation } from '../loop/operation.ts';
import type { Wakeup } from '../loop/wakeups.ts';
import { nativeBinding } from '../node/bindings.ts';
import { forReal, realGlobal } from '../node/real.ts';
import { otherThreads } from './other-threads.ts';

const DISPATCH = Symbol.for('nodejs.internal.kHybridDispatch');
const RECEIVED_PORTS = Symbol.for('nodejs.internal.kCurrentlyReceivingPorts');
/** A port delivers this many messages in one poll, or its whole backlog if that is larger. */
const BATCH = 1000;

type Method = (this: unknown, ...args: unknown[]) => unknown;
type NativePort = MessagePort & Record<string | symbol, unknown>;

interface Message {
  readonly data: unknown;
  readonly dispatch: () => void;
  /** Made when the message came from this thread. */
  delivery?: Operation;
}

const adopted = new WeakMap<object, VirtualPort>();

export class VirtualPort implements Wakeup {
  readonly order: number;
  /** The other end, while it is on this thread. */
  peer: VirtualPort | undefined;
  /** Received from Node, and not yet given to the program. */
  readonly inbox: Message[] = [];
  readonly handle: Handle;
  /** Node has closed it, and the program has yet to hear. */
  hasHungUp = false;
  readonly #loop: Loop;
  readonly #native: NativePort;
  #isStarted = false;
  #isClosed = false;
  #isCollecting = false;

  constructor(loop: Loop, native: NativePort) {
    this.#loop = loop;
    this.#native = native;
    this.order = loop.local(otherThreads).addPort(this);
    this.handle = loop.open('a message port');
    loop.wakeups.open.add(this);
    adopted.set(native, this);
    this.#interceptCalls(native);
    this.#interceptEvents(native);
    loop.onStop(() => forReal(() => native.close()));
  }

  #interceptCalls(native: NativePort): void {
    shadow(native, 'postMessage', (post, args) => {
      const result = post(...args);
      const transfer = Array.isArray(args[1]) ? args[1] : (args[1] as { transfer?: unknown[] } | undefined)?.transfer;
      for (const each of transfer ?? []) adopted.get(each as object)?.leave();
      if (this.peer) this.peer.collect();
      else this.#loop.local(otherThreads).expectAnswers();
      return result;
    });
    // Node references a port as it gets its first message listener, which also starts it.
    shadow(native, 'ref', (ref) => {
      this.handle.ref();
      this.#listen();
      return ref();
    });
    shadow(native, 'unref', (unref) => {
      this.handle.unref();
      return unref();
    });
    shadow(native, 'start', (start) => {
      this.#isStarted = true;
      this.#listen();
      return start();
    });
    shadow(native, 'close', (close, args) => {
      close(...args);
      if (this.#loop.hasStopped) return;
      if (!this.peer) this.#loop.local(otherThreads).expectAnswers();
      this.close();
    });
  }

  #interceptEvents(native: NativePort): void {
    shadow(native, DISPATCH, (dispatch, args) => {
      const [data, type, event] = args;
      // Only a delivery by Node passes an event, and leaves it undefined.
      if (args.length < 3 || event !== undefined) return dispatch(...args);
      const ports = native[RECEIVED_PORTS];
      native[RECEIVED_PORTS] = undefined;
      this.#received({
        data,
        dispatch() {
          native[RECEIVED_PORTS] = ports;
          dispatch(data, type, undefined);
          native[RECEIVED_PORTS] = undefined;
        },
      });
      return true;
    });
    shadow(native, 'dispatchEvent', (dispatch, args) => {
      if ((args[0] as Event).constructor.name !== 'MessagePortCloseEvent') return dispatch(...args);
      if (this.#isClosed || this.peer || this.#loop.hasStopped) return true;
      this.hasHungUp = true;
      this.#loop.local(otherThreads).arrived(this);
      return true;
    });
  }

  #received(message: Message): void {
    const loop = this.#loop;
    if (this.#isClosed || loop.hasStopped) return;
    this.inbox.push(message);
    if (!this.peer) return loop.local(otherThreads).arrived(this);
    message.delivery = new Callback(loop, 'message', 'a message on a port', message.dispatch);
    loop.observer?.queued?.(message.delivery);
    loop.wakeups.sent.add(this);
  }

  #listen(): void {
    if (this.#isClosed) return;
    if (this.peer) this.#loop.wakeups.sent.add(this);
    else this.#loop.local(otherThreads).expectAnswers();
  }

  get #isListening(): boolean {
    return this.#isStarted || this.#native.listenerCount('message') > 0;
  }

  /** Takes what Node holds for this port. Until someone listens it stays there, and moves with the port. */
  collect(): void {
    if (this.#isClosed || this.#isCollecting || !this.#isListening) return;
    this.#isCollecting = true;
    nativeBinding('messaging').drainMessagePort(this.#native);
    this.#isCollecting = false;
  }

  *deliver(): Generator<Operation> {
    this.collect();
    this.#loop.wakeups.sent.delete(this);
    for (let left = Math.max(BATCH, this.inbox.length); left > 0 && this.#isListening; left--) {
      const message = this.inbox.shift();
      if (!message) break;
      yield message.delivery ?? new Callback(this.#loop, 'message', 'a message on a port', message.dispatch);
    }
    if (this.hasHungUp && this.inbox.length === 0) this.close();
    else if (this.inbox.length > 0 && this.#isListening && !this.#isClosed) this.#loop.wakeups.sent.add(this);
  }

  #peerClosed(): void {
    if (this.#isClosed) return;
    this.collect();
    this.hasHungUp = true;
    this.#loop.wakeups.sent.add(this);
  }

  /** It has been sent to another owner. */
  leave(): void {
    if (this.peer) this.peer.peer = undefined;
    this.peer = undefined;
    this.close();
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.handle.close();
    this.#loop.local(otherThreads).ports.delete(this);
    this.#loop.wakeups.close(this);
    this.#loop.closing('a message port closes', () => {
      // Only now does the other end learn of it.
      if (this.peer) this.peer.#peerClosed();
      (this.#native.dispatchEvent as Method)(new realGlobal.Event('close'));
    });
  }
}

export const adoptPort = (loop: Loop, native: object): VirtualPort => new VirtualPort(loop, native as NativePort);

function pairing(Channel: typeof threads.MessageChannel): typeof threads.MessageChannel {
  return new Proxy(Channel, {
    construct(target, args) {
      const channel = Reflect.construct(target, args) as threads.MessageChannel;
      const [one, other] = [adopted.get(channel.port1), adopted.get(channel.port2)];
      if (one && other && currentLoop()) [one.peer, other.peer] = [other, one];
      return channel;
    },
  });
}

export function installPorts(): void {
  threads.MessageChannel = pairing(threads.MessageChannel);
  takeOver(threads, 'receiveMessageOnPort', (loop, [port], _, receive) => {
    const message = adopted.get(port as object)?.inbox.shift();
    if (message?.delivery) loop.observer?.cancelled?.(message.delivery);
    return message ? { message: message.data } : receive(port as MessagePort);
  });
}

export function installRealmPorts(realm: typeof globalThis): void {
  // Vitest's vm pools make it read-only.
  if ('MessageChannel' in realm)
    Object.defineProperty(realm, 'MessageChannel', { value: threads.MessageChannel, writable: true });
}
