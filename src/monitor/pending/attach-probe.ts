import type { ProbeType } from '../host/probe.ts';
import { samplerProbe } from '../host/sampler-probe.ts';
import type { RawHolder } from './holders.ts';
import { type InspectorLine, inspectHolders, listScripts } from './inspect-holders.ts';
import { ATTACH_ASKS, HOLDERS } from './messages.ts';

const TIMER_FUNCTION = "process.getBuiltinModule('node:timers').clearInterval";

async function ownHolders(): Promise<RawHolder[]> {
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  session.connect();
  const line: InspectorLine = {
    on: (event, listener) => session.on(event, ({ params }) => listener(params)),
    post: <Result>(method: string, params?: object) =>
      new Promise<Result | undefined>((resolve) =>
        session.post(method, params, (_error, result) => resolve(result as Result)),
      ),
  };
  try {
    return await inspectHolders(line, TIMER_FUNCTION, () => listScripts(line));
  } finally {
    session.disconnect();
  }
}

/** Does nothing until `loopscope attach` asks. */
export const attachProbe: ProbeType = {
  name: 'attach',
  start({ on, probes, watchdog, ownWork, settings }) {
    on(ATTACH_ASKS, ({ wantsHolders }) => {
      ownWork(() => probes.find(samplerProbe)?.onFlush?.('continue'));
      if (!wantsHolders || settings.noSampler) return false;
      void ownHolders()
        .catch(() => [])
        .then((holders) => watchdog.send(HOLDERS, holders));
      return true;
    });
    return {};
  },
};
