// The way into Node's internals. The linter keeps this file to its folder, whose other files give typed access.
import { runInThisContext } from 'node:vm';
import { LoopscopeError } from '../../model/errors.ts';
import { closureVariable } from './inspector.ts';
import { unsupportedNode } from './unsupported.ts';

type InternalLoader = {
  internalBinding(name: string): unknown;
  require(id: string): unknown;
  BuiltinModule: new (id: string) => { compileForInternalLoader(): unknown };
};

let loader: InternalLoader | undefined;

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
