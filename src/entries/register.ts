import { onSupportedNode } from '../monitor/host/runtime.ts';

onSupportedNode(() => require('../monitor/host/register.ts'));
