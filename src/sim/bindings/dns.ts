import { isIP } from 'node:net';
import { currentLoop } from '../host/active-run.ts';
import { intercept } from '../host/replace.ts';
import type { Loop } from '../loop/loop.ts';
import { nativeBinding } from '../node/bindings.ts';
import { freshModule, internalModule, isLoaded } from '../node/modules.ts';
import type { NativeRequest } from '../node/native-types.ts';
import { guardNameServer } from './access/network-guard.ts';
import { holdCallback } from './native.ts';
import { awaitReal } from './outside/requests.ts';

/** `localhost` does not move, and nearly every test asks for it in every run. */
const localAnswers = new Map<string, unknown[]>();

function lookUp(loop: Loop, code: string, [first, ...question]: unknown[], start: () => unknown): number {
  const request = first as NativeRequest;
  const key = question[0] === 'localhost' ? question.join() : undefined;
  if (!key && !isIP(String(question[0]))) loop.coverage.outside ??= 'the name service';
  loop.pool.submit({
    code,
    io: 'dns',
    work: () => (key ? localAnswers.get(key) : undefined) ?? holdCallback(request, 'oncomplete', start),
    done(_error, results) {
      if (key && !results[0]) localAnswers.set(key, results);
      // Node rewrites the list of addresses in place.
      request.oncomplete(...results.map((each) => (Array.isArray(each) ? [...each] : each)));
    },
  });
  return 0;
}

/** This module of Node's takes the two functions out of the binding as it loads, which may have been before now. */
function refreshPromiseForms(): void {
  const id = 'internal/dns/promises';
  if (!isLoaded(id)) return;
  const { lookup, lookupService } = freshModule(id);
  Object.assign(internalModule(id), { lookup, lookupService });
}

/** `lookup` and `lookupService` are jobs of the pool. The `resolve` family talks to a name server, for real. */
export function installDns(): void {
  const binding = nativeBinding('cares_wrap');
  for (const [name, code] of Object.entries({ getaddrinfo: 'dns.lookup', getnameinfo: 'dns.lookupService' })) {
    intercept(binding, name, (_binding, args, start) => {
      const loop = currentLoop();
      return loop ? lookUp(loop, code, args, start) : start();
    });
  }
  refreshPromiseForms();

  const { prototype } = binding.ChannelWrap;
  for (const name of Object.getOwnPropertyNames(prototype).filter((each) => /^(query|getHostByAddr)/.test(each))) {
    intercept<{ getServers(): [string, number][] }>(prototype, name, (channel, [first, host], start) => {
      guardNameServer(String(host), channel.getServers());
      const loop = currentLoop();
      if (!loop) return start();
      const request = first as NativeRequest;
      const outcome = holdCallback(request, 'oncomplete', start);
      awaitReal(loop, 'dns.resolve', outcome, (results) => request.oncomplete(...results));
      return 0;
    });
  }
}
