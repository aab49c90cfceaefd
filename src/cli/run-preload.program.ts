import { startMonitor } from '../monitor/host/monitor.ts';
import { preload } from '../monitor/host/preload.ts';

// `loopscope run` puts this in NODE_OPTIONS. Its own variable leaves the LOOPSCOPE_* settings to the application.
preload(() => {
  const settings = process.env.LOOPSCOPE_RUN;
  if (settings) startMonitor({ ...JSON.parse(settings), routes: true }, { samplingMs: 10, windowMs: 1000 }, 'file');
});
