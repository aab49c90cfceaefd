import { accountService } from '../account/account-service.ts';
import { AttachService } from '../pending/attach-service.ts';
import { PendingService } from '../pending/pending-service.ts';
import { warnOfFault } from '../warn.ts';
import { followAfterStall } from './follow-after-stall.ts';
import { PoolWatch } from './pool-watch.ts';
import type { Service, WatchdogContext } from './service.ts';
import { StatusServices } from './status/services.ts';

function statusService({ owner, process }: WatchdogContext): Service {
  const status = new StatusServices(owner.state, process);
  return {
    onSubscriptions: (subscriptions) => void status.serve(subscriptions).catch(warnOfFault),
    onTick: () => status.tick(),
    onBeat: (beat, thread) => status.beat(beat, thread),
    onFinding: (finding) => status.finding(finding),
    onRouteTimes: (times) => status.routeTimes(times),
  };
}

function pendingServices(context: WatchdogContext): Service[] {
  const pending = new PendingService(context);
  return [pending, new AttachService(context, pending)];
}

export const startServices = (context: WatchdogContext): Service[] => [
  new PoolWatch(context),
  statusService(context),
  followAfterStall(),
  accountService(context),
  ...pendingServices(context),
];
