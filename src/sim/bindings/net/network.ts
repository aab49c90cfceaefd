import type { Loop } from '../../loop/loop.ts';
import { type Address, isIpv6, isWildcard } from './addresses.ts';
import type { Listener } from './listener.ts';

/** Just above the ports that Linux hands out, so that none is mistaken for a real server's. */
const FIRST_PORT = 61_000;
const LAST_PORT = 65_535;
const LOWEST_PORT = 1024;

export interface BoundAddress extends Address {
  /** A listener on `::` takes IPv4 as well, unless this is set. */
  readonly isIpv6Only?: boolean;
  readonly sharesPort?: boolean;
}

export function covers({ address, isIpv6Only }: BoundAddress, target: string): boolean {
  if (!isWildcard(address)) return address === target;
  return isIpv6(address) ? isIpv6(target) || !isIpv6Only : !isIpv6(target);
}

/** The ports and socket paths of one run. A path is an address with port 0. */
export class Network {
  readonly #listeners = new Map<number | string, Listener[]>();
  /** Ports and paths that the run has listened on or been given. A connection to one never leaves the simulation. */
  readonly #own = new Set<number | string>();
  #lastPort = FIRST_PORT - 1;

  freePort(): number {
    do this.#lastPort = this.#lastPort === LAST_PORT ? LOWEST_PORT : this.#lastPort + 1;
    while (this.#listeners.get(this.#lastPort)?.length);
    if (this.#lastPort >= FIRST_PORT) this.#own.add(this.#lastPort);
    return this.#lastPort;
  }

  owns({ address, port }: Address): boolean {
    return this.#own.has(port || address);
  }

  /** False if the address is in use. */
  listen(listener: Listener): boolean {
    const { binding } = listener;
    const key = binding.port || binding.address;
    const others = this.#listeners.get(key) ?? [];
    const clashes = ({ binding: other }: Listener) =>
      !(binding.sharesPort && other.sharesPort) && (covers(other, binding.address) || covers(binding, other.address));
    if (others.some(clashes)) return false;
    this.#listeners.set(key, [...others, listener]);
    this.#own.add(key);
    return true;
  }

  remove(listener: Listener): void {
    const key = listener.binding.port || listener.binding.address;
    this.#listeners.set(key, this.#listeners.get(key)?.filter((other) => other !== listener) ?? []);
  }

  find({ address, port }: Address): Listener | undefined {
    return this.#listeners.get(port || address)?.find(({ binding }) => covers(binding, address));
  }
}

const newNetwork = () => new Network();

export const networkOf = (loop: Loop): Network => loop.local(newNetwork);
