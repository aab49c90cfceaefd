import { currentLoop } from '../../host/active-run.ts';
import { unsupported } from '../../host/policy.ts';
import { intercept } from '../../host/replace.ts';
import { nativeBinding } from '../../node/bindings.ts';

/** A session sends from native immediates, at moments that the virtual loop can neither see nor choose. */
export function refuseHttp2(): void {
  const { Http2Session } = nativeBinding('http2');
  for (const method of ['consume', 'request']) {
    intercept(Http2Session.prototype, method, (_session, _args, original) => {
      if (currentLoop()) throw unsupported('HTTP/2 (node:http2)', 'Use HTTP/1.1 here, with or without TLS.');
      return original();
    });
  }
}
