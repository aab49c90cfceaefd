import { existsSync } from 'node:fs';
import { startMonitor } from '../monitor/host/monitor.ts';
import { resolveOptions } from '../monitor/host/options.ts';
import { preload } from '../monitor/host/preload.ts';

// `loopscope run` puts this in NODE_OPTIONS. Its own variable leaves the LOOPSCOPE_* settings to the application;
// only those of the status server, which a process has once, apply here too.
preload(() => {
  const { traceFile, ...settings } = JSON.parse(process.env.LOOPSCOPE_RUN ?? '{}');
  // A daemon can outlive the run, and its temporary recording.
  if (!existsSync(settings.json ?? '')) return;
  startMonitor(
    resolveOptions({ ...settings, routes: true }),
    { samplingMs: 10, windowMs: 1000, underRun: true, traceFile },
    'file',
  );
});
