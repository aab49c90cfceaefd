// Reads and changes what JavaScript hides, through an inspector session on this thread that lasts for a few calls.
import type { Debugger, Runtime, Session } from 'node:inspector';
import { forReal, real, realGlobal } from './real.ts';

const SLOT_KEY = 'loopscope.inspected';
const SLOT = `globalThis[Symbol.for('${SLOT_KEY}')]`;
const slots = realGlobal as unknown as Record<symbol, unknown>;

export class Inspector {
  readonly session: Session = new (real.process.getBuiltinModule('node:inspector').Session)();

  /** Listing the scope of one of Node's larger modules takes milliseconds. */
  readonly #properties = new Map<string | undefined, Runtime.GetPropertiesReturnType>();

  constructor() {
    forReal(() => this.session.connect());
  }

  /** A session on its own thread answers before `post` returns. */
  post<Answer>(method: string, params: object = {}): Answer {
    let outcome: [Error | null, unknown] | undefined;
    this.session.post(method, params, (error, answer) => (outcome = [error, answer]));
    if (outcome?.[0]) throw outcome[0];
    return outcome?.[1] as Answer;
  }

  idOf(value: object): string {
    slots[Symbol.for(SLOT_KEY)] = value;
    const { result } = this.post<Runtime.EvaluateReturnType>('Runtime.evaluate', { expression: SLOT });
    delete slots[Symbol.for(SLOT_KEY)];
    return result.objectId!;
  }

  objectOf(objectId: string): unknown {
    this.post('Runtime.callFunctionOn', { objectId, functionDeclaration: `function () { ${SLOT} = this; }` });
    const value = slots[Symbol.for(SLOT_KEY)];
    delete slots[Symbol.for(SLOT_KEY)];
    return value;
  }

  propertiesOf(objectId: string | undefined): Runtime.GetPropertiesReturnType {
    if (!this.#properties.has(objectId))
      this.#properties.set(objectId, this.post('Runtime.getProperties', { objectId, ownProperties: true }));
    return this.#properties.get(objectId)!;
  }

  internalSlotOf(value: object, name: string): string | undefined {
    return this.propertiesOf(this.idOf(value)).internalProperties?.find((slot) => slot.name === name)?.value?.objectId;
  }

  /** The object that the first of these scopes to have one has under `name`. */
  findVariable(scopeIds: (string | undefined)[], name: string): unknown {
    for (const scopeId of scopeIds) {
      const objectId = this.propertiesOf(scopeId).result.find((variable) => variable.name === name)?.value?.objectId;
      if (objectId) return this.objectOf(objectId);
    }
    return undefined;
  }
}

/** What the inspector has cost so far, which is no part of any program's own work. */
export const inspectorCost = { realMs: 0, cpuMs: 0 };

let depth = 0;

function inspecting<T>(use: (inspector: Inspector) => T): T {
  const [startedAt, cpuBefore] = [real.performanceNow(), real.process.cpuUsage()];
  depth++;
  const inspector = new Inspector();
  try {
    return forReal(() => use(inspector));
  } finally {
    inspector.session.disconnect();
    if (--depth === 0) {
      const { user, system } = real.process.cpuUsage(cpuBefore);
      inspectorCost.realMs += real.performanceNow() - startedAt;
      inspectorCost.cpuMs += (user + system) / 1000;
    }
  }
}

/** The value of a variable that a function has closed over. */
export const closureVariable = <Value>(closure: object, name: string): Value =>
  inspecting((inspector) => {
    const scopes = inspector.propertiesOf(inspector.internalSlotOf(closure, '[[Scopes]]')).result;
    const found = inspector.findVariable(
      scopes.map(({ value }) => value?.objectId),
      name,
    );
    if (!found) throw new Error(`No variable ${name} is in scope.`);
    return found as Value;
  });

/** The `this` of a bound function. */
export const boundThis = (bound: object): unknown =>
  inspecting((inspector) => {
    const objectId = inspector.internalSlotOf(bound, '[[BoundThis]]');
    return objectId && inspector.objectOf(objectId);
  });

/** Given a variable's value, it gives the next one. */
export type Rebinder = (original: never) => object;

/**
 * Changes variables of one of Node's modules, constants too. Only a paused debugger can, so `closure` is called with
 * no arguments and stopped at its first line: it must then throw. This takes 15 ms or more. It returns the names that
 * were in scope.
 */
export function rebindVariables(closure: () => unknown, rebinders: Record<string, Rebinder>): string[] {
  const rebound: string[] = [];
  inspecting((inspector) => {
    const rebind = ({ callFrameId, scopeChain }: Debugger.CallFrame) => {
      const scopeNumber = scopeChain.findIndex(({ type }) => type === 'closure');
      for (const [variableName, rebinder] of Object.entries(rebinders)) {
        // Listing the scope is the slowest step, so it is left out where the old value is not wanted.
        const found =
          rebinder.length === 0 || inspector.findVariable([scopeChain[scopeNumber]?.object.objectId], variableName);
        if (!found) continue;
        const newValue = { objectId: inspector.idOf(rebinder(found as never)) };
        inspector.post('Debugger.setVariableValue', { callFrameId, scopeNumber, variableName, newValue });
        rebound.push(variableName);
      }
    };
    inspector.session.once('Debugger.paused', ({ params }) => {
      try {
        rebind(params.callFrames[0]!);
      } catch {
        // The caller sees which names are missing.
      }
      inspector.post('Debugger.resume');
    });
    inspector.post('Debugger.enable');
    // A breakpoint on a built-in discards all optimised code, which may have the old values folded in.
    for (const target of [Math.clz32, closure])
      inspector.post('Debugger.setBreakpointOnFunctionCall', { objectId: inspector.idOf(target) });
    try {
      closure();
    } catch {
      // It was called only to be stopped.
    }
  });
  return rebound;
}
