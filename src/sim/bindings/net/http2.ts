import { currentLoop } from '../../loop/current.ts';
import { unsupported } from '../access/policy.ts';
import { internalBinding } from '../../internals.ts';
import { intercept } from '../native.ts';

/** A session sends from native immediates, at moments that the virtual loop can neither see nor choose. */
export function refuseHttp2(): void {
  const { Http2Session } = internalBinding<{ Http2Session: { prototype: object } }>('http2');
  for (const method of ['consume', 'request']) {
    intercept(Http2Session.prototype, method, (_session, _args, original) => {
      if (currentLoop()) throw unsupported('HTTP/2 (node:http2)', 'Use HTTP/1.1 here, with or without TLS.');
      return original();
    });
  }
}
