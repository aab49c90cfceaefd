import type { Runtime } from 'node:inspector';
import { runInThisContext } from 'node:vm';
import { LoopscopeError } from '../../model/errors.ts';

type InternalLoader = {
  internalBinding(name: string): unknown;
  require(id: string): unknown;
  BuiltinModule: new (id: string) => { compileForInternalLoader(): unknown };
};

const SLOT = 'loopscope.internalRequire';
let loader: InternalLoader | undefined;

/**
 * `process.binding` reaches only some bindings, fewer with each release. Node's own `require` reaches all, and the
 * inspector can read it out of the closure of any built-in function. The session lasts for these four calls.
 */
function openLoader(): InternalLoader {
  // Jest gives tests a `globalThis` and a `process` of their own.
  const realm = runInThisContext('globalThis') as typeof globalThis & Record<symbol, unknown>;
  const session = new (realm.process.getBuiltinModule('node:inspector').Session)();
  const post = <Answer>(method: string, params: object): Answer => {
    let answer: unknown;
    // A session on its own thread answers before `post` returns.
    session.post(method, params, (_error, result) => (answer = result));
    return answer as Answer;
  };
  const propertiesOf = (object: Runtime.RemoteObject | undefined) =>
    post<Runtime.GetPropertiesReturnType>('Runtime.getProperties', { objectId: object?.objectId, ownProperties: true });

  session.connect();
  try {
    const builtin = post<Runtime.EvaluateReturnType>('Runtime.evaluate', { expression: 'process.getBuiltinModule' });
    const scopes = propertiesOf(builtin.result).internalProperties?.find(({ name }) => name === '[[Scopes]]');
    const variables = propertiesOf(propertiesOf(scopes?.value).result[0]?.value).result;
    post('Runtime.callFunctionOn', {
      objectId: variables.find(({ name }) => name === 'require')?.value?.objectId,
      functionDeclaration: `function () { globalThis[Symbol.for('${SLOT}')] = this; }`,
    });
    return (realm[Symbol.for(SLOT)] as InternalLoader['require'])('internal/bootstrap/realm') as InternalLoader;
  } finally {
    delete realm[Symbol.for(SLOT)];
    session.disconnect();
  }
}

function internals(): InternalLoader {
  try {
    return (loader ??= openLoader());
  } catch (cause) {
    throw new LoopscopeError(
      'LOOPSCOPE_NO_INTERNALS',
      "The simulation could not reach Node's I/O bindings through the inspector. " +
        'Use a standard build of Node 20.19 to 26, without the permission model.',
      { cause },
    );
  }
}

/** One of Node's native bindings, such as `fs` or `tcp_wrap`. The caller states the part that it uses. */
export const internalBinding = <Shape>(name: string): Shape => internals().internalBinding(name) as Shape;

/** One of Node's own modules, such as `internal/timers`. */
export const internalRequire = <Shape>(id: string): Shape => internals().require(id) as Shape;

/** A second copy of one of Node's own modules, which sees the bindings as they are now. */
export const freshInternal = <Shape>(id: string): Shape =>
  new (internals().BuiltinModule)(id).compileForInternalLoader() as Shape;
