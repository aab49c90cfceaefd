// The parts of Node's own JavaScript modules that the model uses, each with its type.
import { closureVariable } from './inspector.ts';
import { compileModule, loadModule, requireMembers } from './loader.ts';
import type { NativeClass, NativeMethod } from './native-types.ts';
import { real } from './real.ts';

/** A list of Node's timers is a ring, which runs through the list itself. */
export interface TimerLink {
  readonly _idleNext: TimerLink;
  readonly _idleStart: number;
  readonly _idleTimeout: number;
  readonly _repeat: number | null;
  hasRef(): boolean;
}

interface Modules {
  _http_common: { freeParser: NativeMethod };
  _http_outgoing: { OutgoingMessage: NativeClass };
  'internal/deps/undici/undici': { fetch: object };
  'internal/async_context_frame': { current(): unknown; exchange(frame: unknown): unknown; set(frame: unknown): void };
  'internal/async_hooks': {
    newAsyncId: () => number;
    getDefaultTriggerAsyncId: () => number;
    emitInit: (asyncId: number, type: string, triggerAsyncId: number, resource: object) => void;
    emitBefore: (asyncId: number, triggerAsyncId: number, resource: object) => void;
    emitAfter: (asyncId: number) => void;
    hasAsyncIdStack: () => boolean;
    registerDestroyHook: (resource: object, asyncId: number) => void;
  };
  'internal/crypto/random': Record<string, NativeMethod>;
  'internal/dns/promises': { lookup: unknown; lookupService: unknown };
  'internal/errors': { UVException?: new (context: object) => Error; uvException(context: object): Error };
  'internal/fs/read/context': { prototype: { read: unknown; close: unknown } };
  'internal/http': { utcDate: () => string };
  'internal/modules/customization_hooks': Record<'resolveHooks' | 'loadHooks', Record<string, NativeMethod>[]>;
  'internal/modules/esm/hooks': { HooksProxy?: NativeClass; AsyncLoaderHookWorker?: NativeClass };
  'internal/modules/esm/loader': { getOrInitializeCascadedLoader(): { loadCache: Map<string, unknown> } };
  'internal/process/task_queues': { queueMicrotask: object };
  'internal/test_runner/harness': { test: object };
  'internal/test_runner/utils': { testStorage?: { getStore(): unknown } };
  'internal/timers': { timerListMap: Record<string, TimerLink> };
  'internal/util': { decorateErrorStack(error: Error): void };
}

type ModuleId = keyof Modules;

/** What a module must export, on every release of Node. */
const REQUIRED: Readonly<Record<ModuleId, string>> = {
  _http_common: 'freeParser',
  _http_outgoing: 'OutgoingMessage',
  'internal/deps/undici/undici': 'fetch',
  'internal/async_context_frame': 'current exchange set',
  'internal/async_hooks':
    'newAsyncId getDefaultTriggerAsyncId emitInit emitBefore emitAfter hasAsyncIdStack registerDestroyHook',
  'internal/crypto/random': 'randomBytes randomFill randomFillSync randomInt randomUUID getRandomValues',
  'internal/dns/promises': 'lookup lookupService',
  'internal/errors': '',
  'internal/fs/read/context': 'prototype',
  'internal/http': 'utcDate',
  'internal/modules/customization_hooks': 'resolveHooks loadHooks',
  'internal/modules/esm/hooks': '',
  'internal/modules/esm/loader': 'getOrInitializeCascadedLoader',
  'internal/process/task_queues': 'queueMicrotask',
  'internal/test_runner/harness': 'test',
  'internal/test_runner/utils': '',
  'internal/timers': 'timerListMap',
  'internal/util': 'decorateErrorStack',
};

const loaded: Partial<Modules> = {};

export const internalModule = <Id extends ModuleId>(id: Id): Modules[Id] =>
  (loaded[id] ??= requireMembers(`the module ${id}`, loadModule(id), REQUIRED[id]) as Modules[Id]);

/** A second copy of one of Node's modules, which sees the bindings as they are now. */
export const freshModule = <Id extends ModuleId>(id: Id): Modules[Id] => compileModule(id) as Modules[Id];

const { moduleLoadList } = real.process as unknown as { moduleLoadList: string[] };
const loadedIds = new Set<string>();
let listed = 0;

export function isLoaded(id: ModuleId): boolean {
  for (; listed < moduleLoadList.length; listed++) loadedIds.add(moduleLoadList[listed]!.replace('NativeModule ', ''));
  return loadedIds.has(id);
}

/** The error that Node makes of what a failed call left in its context object. */
export function uvError(context: object): Error {
  const errors = internalModule('internal/errors');
  return errors.UVException ? new errors.UVException(context) : errors.uvException(context);
}

/** One of the inner modules of the undici that is bundled into Node, by the name of its file. */
export function builtInUndiciModule(fileName: string): unknown {
  const { fetch } = internalModule('internal/deps/undici/undici');
  return closureVariable<() => unknown>(fetch, `require_${fileName.replace('-', '_')}`)();
}

/** The promise of undici's HTTP parser while that is being compiled. `connect` is the export of its `client-h1`. */
export function undiciParserInProgress(connect: object): unknown {
  try {
    return closureVariable(connect, 'llhttpPromise');
  } catch {
    // The variable is emptied once the parser is in use, and later versions have none.
    return undefined;
  }
}
