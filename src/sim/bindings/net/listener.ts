import type { Loop } from '../../loop/loop.ts';
import { type Address, isIpv6 } from './addresses.ts';
import { Connection } from './connection.ts';
import { Descriptor } from './descriptor.ts';
import type { BoundAddress } from './network.ts';

export interface Accepted {
  readonly connection: Connection;
  readonly local: Address;
  readonly remote: Address;
}

/** The kernel's side of a listening socket. It completes connections at once; libuv accepts one in each poll. */
export class Listener {
  readonly binding: BoundAddress;
  readonly #loop: Loop;
  readonly #accept: (accepted: Accepted) => void;
  readonly #descriptor: Descriptor;
  readonly #waiting = new Set<Connection>();

  constructor(loop: Loop, binding: BoundAddress, accept: (accepted: Accepted) => void) {
    this.#loop = loop;
    this.binding = binding;
    this.#accept = accept;
    this.#descriptor = new Descriptor(loop);
    this.#descriptor.watch();
  }

  /** Gives the client's end. */
  connect(from: Address, to: Address): Connection {
    const [client, connection] = Connection.pair(this.#loop, this.binding.port ? 'tcp' : 'pipe');
    const accepted = { connection, local: this.#asSeenHere(to), remote: this.#asSeenHere(from) };
    this.#waiting.add(connection);
    const run = () => {
      this.#waiting.delete(connection);
      this.#accept(accepted);
    };
    // A test that has seen `connect` may count on the server's side, as it can on loopback.
    this.#descriptor.ready(this, 'connection to a server', true, run);
    return client;
  }

  #asSeenHere({ address, port }: Address): Address {
    const isMapped = port > 0 && isIpv6(this.binding.address) && !isIpv6(address);
    return { address: isMapped ? `::ffff:${address}` : address, port };
  }

  close(): void {
    this.#loop.kernel.cancel(this);
    for (const connection of this.#waiting) connection.close(true);
    this.#waiting.clear();
  }
}
