import type { Session } from 'node:inspector';
import Module, { findSourceMap } from 'node:module';
import { pathToFileURL } from 'node:url';

const asUrl = (script: string) => (script.startsWith('file:') ? script : pathToFileURL(script).href);

const loaderOfScripts = () => (Module as unknown as { _extensions: Record<string, unknown> })._extensions['.js'];
const nodesOwnLoader = loaderOfScripts();

/** These tools can leave a function at its old line and column, and move the lines inside it. */
const compilesEverything = () =>
  Boolean(process.env.JEST_WORKER_ID ?? process.env.VITEST) || loaderOfScripts() !== nodesOwnLoader;

/**
 * Source maps that exist only in this thread's memory, as JSON or a URL, by script.
 * Node has those of tsx. For Jest, Vitest and ts-node only the debugger does, and asking it takes a while.
 */
export function sourceMapsInMemory(scripts: Map<string, boolean>, mayUseDebugger: boolean): Record<string, string> {
  const maps: Record<string, string> = {};
  const missing = new Map<string, string>();
  for (const [script, wasCompiled] of scripts) {
    const payload = findSourceMap(script)?.payload;
    if (payload) maps[script] = JSON.stringify(payload);
    else if (wasCompiled || compilesEverything()) missing.set(asUrl(script), script);
  }
  if (missing.size === 0 || !mayUseDebugger) return maps;

  const fromDebugger = keptMaps ?? new Map<string, string>();
  if (!keptMaps) listenToDebugger(fromDebugger).disconnect();
  for (const [url, script] of missing) {
    const map = fromDebugger.get(url);
    if (map) maps[script] = map;
  }
  return maps;
}

let keptMaps: Map<string, string> | undefined;

/** Jest drops a test file's scripts as soon as it ends, which can be before its stall is explained. */
export function keepMapsUnderJest(): void {
  const isJest = process.env.JEST_WORKER_ID ?? /[\\/]jest(?:\.js)?$/.test(process.argv[1] ?? '');
  if (!isJest || keptMaps) return;
  keptMaps = new Map();
  listenToDebugger(keptMaps).post('Debugger.setSkipAllPauses', { skip: true });
}

function listenToDebugger(maps: Map<string, string>): Session {
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  session.connect();
  session.on('Debugger.scriptParsed', ({ params: { url, sourceMapURL } }) => {
    if (url && sourceMapURL) maps.set(asUrl(url), sourceMapURL);
  });
  session.post('Debugger.enable');
  return session;
}
