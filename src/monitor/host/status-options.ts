import type { Cluster } from 'node:cluster';
import type { StatusSettings } from '../messages.ts';
import type { MonitorOptions } from './options.ts';

const LOOPBACK: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

const loadCluster = () => process.getBuiltinModule('node:cluster') as unknown as Cluster;

export function statusSettings(options: MonitorOptions): StatusSettings | undefined {
  const { port, liveMaxBlockedMs = 30_000, readyMaxBlockedMs = 3000, readyMaxDelayMs = null } = options;
  if (port === undefined) return undefined;
  // Looking a name up would start the thread pool before the application has set its size.
  const host = options.host === undefined || options.host === 'localhost' ? '127.0.0.1' : options.host;
  const isClusterWorker = process.send !== undefined && loadCluster().isWorker;
  return {
    port,
    host,
    liveMaxBlockedMs,
    readyMaxBlockedMs,
    readyMaxDelayMs,
    primaryPid: isClusterWorker ? process.ppid : null,
  };
}

export function statusUrl(host: string, port: number): string | null {
  const address = LOOPBACK[host] ?? host;
  return port > 0 ? `http://${address.includes(':') ? `[${address}]` : address}:${port}` : null;
}
