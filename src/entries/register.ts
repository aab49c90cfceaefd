import { PRODUCTION, startMonitor } from '../monitor/host/monitor.ts';
import { resolveOptions } from '../monitor/host/options.ts';
import { preload } from '../monitor/host/preload.ts';

preload(() => {
  const options = resolveOptions({});
  startMonitor(options, PRODUCTION, options.json ? 'file' : 'stderr');
});
