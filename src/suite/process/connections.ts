import { subscribe } from 'node:diagnostics_channel';
import type { AddressInfo, Server, Socket } from 'node:net';

/**
 * Reports each server, other than its own, that this thread connects to. A refused test stops at its first connection,
 * so only a run on the real loop shows all that it needs.
 */
export function watchConnections(report: (target: string) => void): void {
  const ownPorts = new Set<number | undefined>();
  subscribe('tracing:net.server.listen:asyncEnd', (message) => {
    ownPorts.add(((message as { server: Server }).server.address() as AddressInfo | null)?.port);
  });
  subscribe('net.client.socket', (message) => {
    const { socket } = message as { socket: Socket & { _host?: string | null } };
    socket.once('connect', () => {
      const { remoteAddress = '', remotePort, _host } = socket;
      const host = _host ?? (remoteAddress.includes(':') ? `[${remoteAddress}]` : remoteAddress);
      if (remotePort && !ownPorts.has(remotePort)) report(`${host}:${remotePort}`);
    });
  });
}
