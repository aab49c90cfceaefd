import { onSupportedNode } from '../monitor/host/runtime.ts';

onSupportedNode(() => require('./run-monitor.ts'));
