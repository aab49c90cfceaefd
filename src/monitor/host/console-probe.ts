import { SLOT } from '../shared-state.ts';
import type { ProbeType } from './probe.ts';
import { wrapMethod } from './wrap-method.ts';

type Method = (...args: unknown[]) => unknown;
type Methods = Record<string, Method>;

const CHECK_DEBUGGER_MS = 100;
/** `trace` is left alone, as it would print the frame that stands in for it. */
const METHODS = ['log', 'info', 'debug', 'warn', 'error', 'dir', 'dirxml', 'table', 'assert', 'timeLog', 'group'];

const isNodesOwn = (method: Method | undefined, name: string): method is Method =>
  method?.name === name && Function.prototype.toString.call(method).includes('[native code]');

/**
 * While any inspector session is connected, Node also hands each `console` call to V8, which doubles its cost and keeps
 * the arguments of the last 1,000. This skips that step for as long as the only session is the watchdog's.
 */
export const consoleProbe: ProbeType = {
  name: 'console',
  start({ settings, state }) {
    if (settings.noSampler) return {};
    const inspector = process.getBuiltinModule('node:inspector');
    const globalConsole = process.getBuiltinModule('node:console');
    const methods = globalConsole as unknown as Methods;
    const plain = globalConsole.Console.prototype as unknown as Methods;
    let hostSessions = Number(settings.hostUsesInspector);
    let isStopped = false;
    const hasReader = () => isStopped || hostSessions > 0 || inspector.url() !== undefined;

    const pairs = METHODS.flatMap((name) => {
      const [original, direct] = [methods[name], plain[name]];
      if (!direct || !isNodesOwn(original, name)) return [];
      // Bound, like Node's own, so that it reads as native code to anyone who checks.
      const bypass = ((...args: unknown[]) => (hasReader() ? original(...args) : direct.apply(methods, args))).bind(
        null,
      );
      return { name, original, bypass: Object.defineProperty(bypass, 'name', { value: name }) };
    });
    // A debugger shows where each message came from, so it gets Node's own methods back.
    const update = () => {
      const isRead = hasReader();
      state.slots[SLOT.debuggerOpen] = Number(inspector.url() !== undefined);
      for (const { name, original, bypass } of pairs)
        if (methods[name] === (isRead ? bypass : original)) Reflect.set(methods, name, isRead ? original : bypass);
    };
    const countSessions = (method: string, change: number) =>
      wrapMethod(inspector.Session.prototype, method, (call) => {
        const result = call();
        hostSessions = Math.max(Number(settings.hostUsesInspector), hostSessions + change);
        return result;
      });
    const undo = [countSessions('connect', 1), countSessions('disconnect', -1)];
    let checkAt = 0;
    update();
    return {
      onBeat(at) {
        if (at < checkAt) return;
        checkAt = at + CHECK_DEBUGGER_MS;
        update();
      },
      stop() {
        isStopped = true;
        update();
        for (const restore of undo) restore();
      },
    };
  },
};
