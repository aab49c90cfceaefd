import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Server } from 'node:net';
import { SHED_CHANNEL } from '../../model/channels.ts';
import { SERVING, type SharedState, SLOT } from '../shared-state.ts';
import { guarded } from '../warn.ts';

const LISTENING_CHANNEL = 'tracing:net.server.listen:asyncEnd';

/** Tells the status server whether the application listens, and how many requests it has shed. */
export class Serving {
  readonly #state: SharedState;
  /** From `listen` until the last connection has ended. */
  readonly #servers = new Set<Server>();
  #hasListened = false;
  #draining = false;

  constructor(state: SharedState) {
    this.#state = state;
    subscribe(LISTENING_CHANNEL, this.#onListening);
    subscribe(SHED_CHANNEL, this.#onShed);
    // The application may have begun to listen before it started the monitor.
    const { Server } = process.getBuiltinModule('node:net');
    const handles = (process as unknown as { _getActiveHandles(): unknown[] })._getActiveHandles();
    for (const handle of handles) if (handle instanceof Server) this.#add(handle);
  }

  drain(): void {
    this.#draining = true;
    this.update();
  }

  /** A server announces nothing when `close` is called, so this runs at each beat. */
  update(): void {
    let serving: (typeof SERVING)[number] =
      this.#servers.size > 0 ? 'listening' : this.#hasListened ? 'closing' : 'starting';
    for (const server of this.#servers) if (!server.listening) serving = 'closing';
    this.#state.slots[SLOT.serving] = SERVING.indexOf(this.#draining ? 'draining' : serving);
  }

  stop(): void {
    unsubscribe(LISTENING_CHANNEL, this.#onListening);
    unsubscribe(SHED_CHANNEL, this.#onShed);
  }

  #add(server: Server): void {
    if (!this.#servers.has(server)) server.once('close', () => this.#servers.delete(server));
    this.#servers.add(server);
    this.#hasListened = true;
    this.update();
  }

  readonly #onListening = guarded((message: unknown) => this.#add((message as { server: Server }).server));

  readonly #onShed = (): void => {
    this.#state.slots[SLOT.shed] = this.#state.get(SLOT.shed) + 1;
  };
}
