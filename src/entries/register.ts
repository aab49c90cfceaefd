import { onSupportedNode } from '../monitor/runtime.ts';

onSupportedNode(() => require('../monitor/host/register.ts'));
