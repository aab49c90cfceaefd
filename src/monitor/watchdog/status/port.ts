import { once } from 'node:events';
import type { Server as HttpServer } from 'node:http';
import type { AddressInfo, Server, Socket } from 'node:net';
import { messageOf } from '../../../model/errors.ts';
import { now } from '../../clock.ts';
import type { StatusSettings } from '../../messages.ts';
import { warn } from '../../warn.ts';
import { GroupState } from './group-state.ts';
import { ancestors } from './membership.ts';
import { join, lead, send } from './process-group.ts';
import { statusPages } from './pages.ts';
import type { ProcessReport, Snapshot } from './report.ts';
import { createStatusServer } from './server.ts';

const RETRY_MS = 1000;
const MAX_UNDELIVERED = 1000;

/** Holds the status port, or reports to the process of its group that does, and takes over when that one ends. */
export class StatusPort {
  /** Null while this process does not know of an open port. */
  port: number | null = null;
  readonly #settings: StatusSettings;
  readonly #own: () => Snapshot;
  readonly #group = new GroupState();
  #undelivered: ProcessReport[] = [];
  #holder: Socket | undefined;
  #groupServer: Server | undefined;
  #server: HttpServer | undefined;
  #retry: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(settings: StatusSettings, own: () => Snapshot) {
    this.#settings = settings;
    this.#own = own;
    if (settings.primaryPid) this.#group.primaries.add(settings.primaryPid);
  }

  get isMember(): boolean {
    return this.#holder !== undefined;
  }

  /** Never rejects. What fails is said once and tried again: the process that has the port may be about to end. */
  async open(): Promise<void> {
    try {
      if (!this.#groupServer) await this.#findPlace();
      if (!this.#holder) await this.#listen();
      for (const report of this.#undelivered.splice(0)) this.report(report);
    } catch (error) {
      this.#explain(error);
      this.#retry = setTimeout(() => void this.open(), RETRY_MS);
    }
    if (this.#closed) this.close();
  }

  report(report: ProcessReport): void {
    if (this.#holder) send(this.#holder, report);
    else if (this.#groupServer || this.#server) this.#group.receive(this, report, now());
    else if (this.#undelivered.length < MAX_UNDELIVERED) this.#undelivered.push(report);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#retry);
    this.#holder?.destroy();
    this.#server?.close().closeAllConnections();
    this.#groupServer?.close();
    for (const member of this.#members) member.destroy();
  }

  readonly #members = new Set<Socket>();

  async #findPlace(): Promise<void> {
    const { port, primaryPid } = this.#settings;
    const own = { pid: primaryPid ?? process.pid, port };
    // With port 0 each process gets a port of its own, except in a cluster.
    for (const pid of new Set([own.pid, ...(port === 0 ? [] : ancestors())])) {
      const holder = await join({ pid, port });
      if (holder) return this.#follow(holder);
    }
    try {
      this.#groupServer = await lead(own, {
        receive: (member, report) => {
          this.#members.add(member);
          this.#group.receive(member, report, now());
        },
        leave: (member) => {
          this.#members.delete(member);
          this.#group.leave(member);
        },
      });
    } catch {
      // A sibling won the race. Where local sockets are not allowed at all, this process speaks for itself.
      const holder = await join(own);
      if (holder) this.#follow(holder);
    }
  }

  #follow(holder: Socket): void {
    const joinedAt = now();
    this.#holder = holder;
    this.port = this.#settings.port || null;
    send(holder, { type: 'snapshot', snapshot: this.#own() });
    holder.once('close', () => {
      this.#holder = undefined;
      this.port = null;
      // A holder that hangs up at once would otherwise be called in a tight loop.
      if (!this.#closed) this.#retry = setTimeout(() => void this.open(), now() - joinedAt < 100 ? RETRY_MS : 0);
    });
  }

  async #listen(): Promise<void> {
    const { port, host } = this.#settings;
    const server = createStatusServer(statusPages(this.#settings, this.#group, this.#own));
    await once(server.listen({ port, host, exclusive: true, backlog: 4096 }), 'listening');
    // A failed accept, as when descriptors run out, passes.
    this.#server = server.on('error', () => {});
    this.port = (server.address() as AddressInfo).port;
  }

  #explain(error: unknown): void {
    const { port, host } = this.#settings;
    const goesOn = 'The application runs on, and the status server starts as soon as it can.';
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') {
      warn('LOOPSCOPE_PORT_IN_USE', `Port ${port} on ${host} is in use. Set LOOPSCOPE_PORT to a free one. ${goesOn}`);
    } else {
      const reason = `The status server cannot listen (${messageOf(error)}).`;
      warn('LOOPSCOPE_CANNOT_LISTEN', `${reason} Check LOOPSCOPE_HOST and LOOPSCOPE_PORT. ${goesOn}`);
    }
  }
}
