import { currentLoop } from '../../host/active-run.ts';
import { intercept } from '../../host/replace.ts';
import { internalModule } from '../../node/modules.ts';
import { forReal } from '../../node/real.ts';
import { timeStamp } from '../clocks.ts';

type Outgoing = { sendDate: boolean; _header: string };

let isInstalled = false;

/**
 * Node takes the `Date` header from the real clock, and caches it with a timer for the rest of the real second. On the
 * virtual loop that timer would differ in every run. Called once a server exists, so that `http` is loaded.
 */
export function installHttpDate(): void {
  if (isInstalled) return;
  isInstalled = true;
  const { utcDate } = internalModule('internal/http');
  const { prototype } = internalModule('_http_outgoing').OutgoingMessage;
  intercept<Outgoing>(prototype, '_storeHeader', (message, _args, store) => {
    const loop = message.sendDate ? currentLoop() : undefined;
    if (!loop) return store();
    const realDate = forReal(utcDate);
    store();
    const date = new Date(timeStamp(loop)).toUTCString();
    message._header = message._header.replace(`\r\nDate: ${realDate}\r\n`, `\r\nDate: ${date}\r\n`);
    return undefined;
  });
}
