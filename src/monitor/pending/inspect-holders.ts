import listHoldersScript from 'embed:./list-holders.ts';
import type { Debugger, Runtime } from 'node:inspector';
import type { RawHolder } from './holders.ts';
import type { HolderGroup } from './list-holders.ts';

const OBJECT_GROUP = 'loopscope';

/** An inspector session with one thread. `post` resolves to undefined on an error. */
export type InspectorLine = {
  post<Result>(method: string, params?: object): Promise<Result | undefined>;
  on(event: 'Debugger.scriptParsed', listener: (script: Debugger.ScriptParsedEventDataType) => void): unknown;
};

/** An expression for the exports of a bundled script. */
export const exportsOf = (script: string): string => `((module) => {${script}\nreturn module.exports;})({})`;

/** Only the debugger knows scripts by their ids, and source maps that are in no file. It is on for one message. */
export async function listScripts(line: InspectorLine): Promise<Map<string, Debugger.ScriptParsedEventDataType>> {
  const scripts = new Map<string, Debugger.ScriptParsedEventDataType>();
  line.on('Debugger.scriptParsed', (script) => scripts.set(script.scriptId, script));
  void line.post('Debugger.setSkipAllPauses', { skip: true });
  void line.post('Debugger.enable');
  await line.post('Debugger.disable');
  return scripts;
}

async function propertiesOf(line: InspectorLine, object: Runtime.RemoteObject | undefined) {
  const { objectId } = object ?? {};
  const found = objectId
    ? await line.post<Runtime.GetPropertiesReturnType>('Runtime.getProperties', { objectId, ownProperties: true })
    : undefined;
  const all = [...(found?.result ?? []), ...(found?.internalProperties ?? [])];
  return new Map(all.map(({ name, value }) => [name, value]));
}

async function evaluate(line: InspectorLine, expression: string) {
  const params = { expression, objectGroup: OBJECT_GROUP, silent: true };
  return (await line.post<Runtime.EvaluateReturnType>('Runtime.evaluate', params))?.result;
}

/** Node's lists of timers are private, but in the scope of its timer functions. Searching the heap would pause for far longer. */
async function timerLists(line: InspectorLine, timerFunction: string) {
  const scopes = (await propertiesOf(line, await evaluate(line, timerFunction))).get('[[Scopes]]');
  const innermost = (await propertiesOf(line, scopes)).get('0');
  return (await propertiesOf(line, innermost)).get('timerListMap');
}

async function locationOf(
  line: InspectorLine,
  callback?: Runtime.RemoteObject,
): Promise<Debugger.Location | undefined> {
  const properties = await propertiesOf(line, callback);
  const bound = properties.get('[[TargetFunction]]');
  return bound ? locationOf(line, bound) : properties.get('[[FunctionLocation]]')?.value;
}

/**
 * What keeps a thread alive, each with the function that it calls.
 * `timerFunction` is an expression for any function of `node:timers`.
 */
export async function inspectHolders(
  line: InspectorLine,
  timerFunction: string,
  scripts: () => ReturnType<typeof listScripts>,
): Promise<RawHolder[]> {
  const lists = await timerLists(line, timerFunction);
  const listed = await line.post<Runtime.CallFunctionOnReturnType>('Runtime.callFunctionOn', {
    objectId: (await evaluate(line, exportsOf(listHoldersScript)))?.objectId,
    functionDeclaration: 'function (lists) { return this.listHolders(lists); }',
    arguments: lists ? [{ objectId: lists.objectId }] : [],
    silent: true,
  });
  const items = await propertiesOf(line, listed?.result);
  const groups = JSON.parse(items.get('0')?.value ?? '[]') as HolderGroup[];
  const locations = await Promise.all(groups.map((_, index) => locationOf(line, items.get(String(index + 1)))));
  void line.post('Runtime.releaseObjectGroup', { objectGroup: OBJECT_GROUP });
  const known = locations.some(Boolean) ? await scripts() : undefined;
  return groups.map(({ name, ...group }, index) => {
    const { scriptId = '', lineNumber = 0, columnNumber: column = 0 } = locations[index] ?? {};
    const url = known?.get(scriptId)?.url;
    const position = { line: lineNumber + 1, column };
    const frame = url && { url, name: name.replace(/^(?:bound )+/, ''), ...position };
    return { ...group, openedAt: [], callback: frame ? { frame, ...position } : null };
  });
}
