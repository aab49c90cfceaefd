import type { Cluster } from 'node:cluster';
import type { Server } from 'node:net';
import { hasLoadedBuiltIn, requiredFiles } from './loaded-modules.ts';

const WEB_FRAMEWORK =
  /node_modules[\\/](?:express|fastify|koa|restify|polka|@hapi[\\/]hapi|@hono[\\/]node-server)[\\/]/;

/** The port in `PORT`, which most platforms and frameworks use. */
export const conventionalPort = (): number | undefined => Number(process.env.PORT) || undefined;

/** Whether the process has any means to serve HTTP. Clients load these modules too. */
export const mayServe = (): boolean => hasLoadedBuiltIn('_http_server') || hasLoadedBuiltIn('http2');

/** Whether the process shows that it means to listen, however long it takes to. */
export function meansToServe(): boolean {
  return conventionalPort() !== undefined || requiredFiles().some((file) => WEB_FRAMEWORK.test(file));
}

/** These are the customary ports of Prometheus exporters. OpenTelemetry's also leaves its server unreferenced. */
export function isSideServer(server: Server, port: number | undefined): boolean {
  if ((server as { _unref?: boolean })._unref) return true;
  return port !== undefined && (port === 9464 || port === 9090 || port === 9091 || (port >= 9100 && port < 9200));
}

/** For each worker of a cluster's primary, whether it listens. */
export function clusterWorkersListening(): boolean[] {
  const workers =
    hasLoadedBuiltIn('cluster') && (process.getBuiltinModule('node:cluster') as unknown as Cluster).workers;
  return Object.values(workers || {}).map((worker) => (worker as { state?: string }).state === 'listening');
}
