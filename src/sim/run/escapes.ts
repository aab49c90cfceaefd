// An escape is real asynchronous work that the model does not know, and so cannot schedule.
import { createHook } from 'node:async_hooks';
import { LoopscopeError } from '../../model/errors.ts';
import { at, captureSite } from '../host/site.ts';
import type { Loop } from '../loop/loop.ts';
import type { Test } from './test.ts';

export function allowsEscape({ allow }: Test, type: string): boolean {
  const escapes = allow?.escapes;
  return escapes === true || Boolean(escapes && escapes.includes(type));
}

export function escapeError({ realm }: Test, type: string): LoopscopeError {
  const message =
    `Real work of the type "${type}" was started${at(captureSite(realm.Error))}, and the simulation cannot schedule it. ` +
    `Start it before the simulation, or pass { allow: { escapes: ['${type}'] } } to wait for it in real time.`;
  return new LoopscopeError('LOOPSCOPE_ESCAPE', message);
}

/** Virtual time runs at real speed until the resource has called back once or is gone. */
export function awaitEscape(loop: Loop, type: string, asyncId: number): void {
  loop.coverage.outside ??= `a real ${type}`;
  const handle = loop.open(`a real ${type}`, { outside: 'paced' });
  const close = (id: number) => {
    if (id !== asyncId) return;
    handle.close();
    hook.disable();
  };
  const hook = createHook({ after: close, destroy: close }).enable();
  loop.onStop(() => hook.disable());
}
