import { startMonitor } from './monitor.ts';
import { resolveOptions } from './options.ts';
import { preload } from './preload.ts';

preload(() => startMonitor(resolveOptions({}), { by: 'register' }));
