import type { Runtime } from 'node:inspector';
import { runInThisContext } from 'node:vm';
import { LoopscopeError } from '../model/errors.ts';

type InternalLoader = {
  internalBinding(name: string): unknown;
  require(id: string): unknown;
  BuiltinModule: new (id: string) => { compileForInternalLoader(): unknown };
};

const SLOT = 'loopscope.closure';
let loader: InternalLoader | undefined;

/** The value of a variable that a function has closed over. The inspector's session lasts for these few calls. */
export function closureVariable<Value>(closure: object, name: string): Value {
  // Jest gives tests a `globalThis` and a `process` of their own.
  const realm = runInThisContext('globalThis') as typeof globalThis & Record<symbol, unknown>;
  const slot = `globalThis[Symbol.for('${SLOT}')]`;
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
    realm[Symbol.for(SLOT)] = closure;
    const { result } = post<Runtime.EvaluateReturnType>('Runtime.evaluate', { expression: slot });
    const scopes = propertiesOf(result).internalProperties?.find((property) => property.name === '[[Scopes]]');
    for (const scope of propertiesOf(scopes?.value).result) {
      const objectId = propertiesOf(scope.value).result.find((variable) => variable.name === name)?.value?.objectId;
      if (!objectId) continue;
      post('Runtime.callFunctionOn', { objectId, functionDeclaration: `function () { ${slot} = this; }` });
      return realm[Symbol.for(SLOT)] as Value;
    }
    throw new Error(`No variable ${name} is in scope.`);
  } finally {
    delete realm[Symbol.for(SLOT)];
    session.disconnect();
  }
}

/** `process.binding` reaches only some bindings, fewer with each release. Node's own `require` reaches all. */
function openLoader(): InternalLoader {
  const builtin = runInThisContext('process.getBuiltinModule') as object;
  return closureVariable<InternalLoader['require']>(builtin, 'require')('internal/bootstrap/realm') as InternalLoader;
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
