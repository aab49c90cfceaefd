export { headline } from '../model/describe.ts';
export { LoopscopeError } from '../model/errors.ts';
export type { Activity, Excerpt, Finding, FindingKind, Phase, Place, PoolDetail, Queue } from '../model/finding.ts';
export { label } from '../monitor/host/label.ts';
export { expectStall, type FindingListener, type Monitor, monitor } from '../monitor/host/monitor.ts';
export type { MonitorOptions } from '../monitor/host/options.ts';
export type { Stats } from '../monitor/stats.ts';
