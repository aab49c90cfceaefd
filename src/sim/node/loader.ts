// The way into Node's internals. The linter keeps this file to its folder, whose other files give typed access.
import type { Runtime } from 'node:inspector';
import { runInThisContext } from 'node:vm';
import { LoopscopeError } from '../../model/errors.ts';
import { unsupportedNode } from './unsupported.ts';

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
  // Instrumentation replaces `process.getBuiltinModule`, so that is not the only function of Node's that is tried.
  const candidates = runInThisContext(
    '[process.getBuiltinModule, process._tickCallback, process.emitWarning]',
  ) as object[];
  const problems: unknown[] = [];
  for (const candidate of candidates) {
    try {
      return closureVariable<InternalLoader['require']>(
        candidate,
        'require',
      )('internal/bootstrap/realm') as InternalLoader;
    } catch (problem) {
      problems.push(problem);
    }
  }
  throw problems[0];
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

export const loadBinding = (name: string): object => internals().internalBinding(name) as object;

export const loadModule = (id: string): object => internals().require(id) as object;

export const compileModule = (id: string): unknown => new (internals().BuiltinModule)(id).compileForInternalLoader();

/** Gives `target`, once it is known to have each of `names`, which are separated by spaces. */
export function requireMembers(owner: string, target: object, names: string): object {
  const missing = names.split(' ').find((name) => name && !(name in target));
  if (missing) throw unsupportedNode(`${owner} has no ${missing}`);
  return target;
}
