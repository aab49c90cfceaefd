// Finds the call that a request to an outside server was sent for. A client with a queue, or a full pool, sends one
// call's request as it finishes another, so the stack does not tell. The promise that the answer settles does.
import { promiseHooks } from 'node:v8';
import { packageOf } from '../../model/format.ts';
import type { Loop } from '../loop/loop.ts';
import { applicationFrameOf, type Captured, captureSite, directSiteOf, isDependency, parseFrames } from './site.ts';

export const ANSWER = 'data on an outside socket';

/** For the site of each request: where a promise that its answer settled was made, and where it was settled. */
const settlements = new WeakMap<Captured, { made: Captured; settled: unknown }[]>();

export function noteSettlements(loop: Loop, siteOf: (promise: Promise<unknown>) => unknown): void {
  // What a promise job settles is further up, such as the promise of a whole transaction.
  let isInJob = false;
  const stop = promiseHooks.createHook({
    before: () => void (isInJob = true),
    after: () => void (isInJob = false),
    settled(promise) {
      if (isInJob || loop.running?.code !== ANSWER) return;
      const [request, made] = [loop.running.site, siteOf(promise)] as (Captured | undefined)[];
      if (!request || !made || made.order! > request.order!) return;
      if (!settlements.has(request)) settlements.set(request, []);
      settlements.get(request)!.push({ made, settled: captureSite() });
    },
  }) as () => void;
  loop.onStop(stop);
}

/** Where the application made the call that `request` served, if its answer showed that. */
export function servedCallOf(request: Captured): Captured | undefined {
  const all = settlements.get(request);
  if (!all) return undefined;
  const senders = new Set(parseFrames(request).map(({ file }) => packageOf(file)));
  const isOfSender = (made: Captured) => {
    const [maker] = parseFrames(made);
    return maker && isDependency(maker) && senders.has(packageOf(maker.file));
  };
  const direct = directSiteOf(request);
  const calls = all
    .filter(({ made, settled }) => isOfSender(made) && applicationFrameOf(made) && !applicationFrameOf(settled))
    .map(({ made }) => made)
    .filter((made) => made.order! < (direct ?? request).order!)
    .sort((a, b) => a.order! - b.order!);
  const own = applicationFrameOf(direct);
  const isOwn = (made: Captured) => {
    const { file, line } = applicationFrameOf(made)!;
    return file === own?.file && line === own.line;
  };
  // An answer may also hand its connection to a call that waits, which is a later one.
  return calls.findLast(isOwn) ?? calls[0];
}
