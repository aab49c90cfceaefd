import { BroadcastChannel, MessagePort, receiveMessageOnPort } from 'node:worker_threads';

/**
 * The port under a BroadcastChannel. From Node 22 the channel wraps each message in an event, for which it loads all of
 * `fetch`: a stall of some 50 ms, and 7 MB a thread.
 */
export function openChannel<Message>(name: string, receive?: (message: Message) => void): MessagePort {
  const channel = new BroadcastChannel(name);
  const port = Object.getOwnPropertySymbols(channel)
    .map((key): unknown => Reflect.get(channel, key))
    .find((value) => value instanceof MessagePort)!;
  port.removeAllListeners('message');
  return receive ? port.on('message', receive) : port;
}

/** Handles what has been sent so far, without waiting for the loop. */
export function drainChannel<Message>(port: MessagePort, receive: (message: Message) => void): void {
  for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) receive(next.message);
}
