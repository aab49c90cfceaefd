import { existsSync } from 'node:fs';
import { LoopscopeError } from '../model/errors.ts';
import { startMonitor } from '../monitor/host/monitor.ts';
import { resolveOptions } from '../monitor/host/options.ts';
import { environmentValue } from '../monitor/host/pm2.ts';
import { preload } from '../monitor/host/preload.ts';

function checkPermission(json: string): void {
  if (!process.permission || ['fs.read', 'fs.write'].every((scope) => process.permission.has(scope, json))) return;
  const message = `The permission model denies the recording. Pass --json FILE to run, and give Node --allow-fs-read=FILE and --allow-fs-write=FILE.`;
  throw new LoopscopeError('LOOPSCOPE_UNWRITABLE', message);
}

// `loopscope run` puts this in NODE_OPTIONS. Its own variable leaves most LOOPSCOPE_* settings to the application;
// only those that a process has once, for its sampler and its status server, apply here too.
preload(() => {
  const { lossMarker, traceFile, ...options } = JSON.parse(environmentValue('LOOPSCOPE_RUN') ?? '{}');
  if (options.json === undefined) return;
  checkPermission(options.json);
  // A daemon can outlive the run, and its temporary recording.
  if (existsSync(options.json))
    startMonitor(resolveOptions({ ...options, routes: true }), { by: 'run', lossMarker, traceFile });
});
