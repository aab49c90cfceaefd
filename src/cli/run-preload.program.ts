import { onSupportedNode } from '../monitor/runtime.ts';

onSupportedNode(() => require('./run-monitor.ts'));
