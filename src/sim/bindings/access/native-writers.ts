import { tmpdir } from 'node:os';
import { sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { intercept, interceptIfPresent } from '../../host/replace.ts';
import { nativeBinding } from '../../node/bindings.ts';
import { unsupportedNode } from '../../node/unsupported.ts';
import { guardWrite } from './file-guard.ts';

const NAMES_A_FILE =
  /(?:^|;)\s*(?:attach(?:\s+database)?|vacuum(?:\s+\w+)?\s+into)\b\s*(?:'([^']*)'(?=\s*(?:as\b|;|$)))?/gi;

function guardDatabase(what: string, location: unknown): void {
  const path = location instanceof URL ? fileURLToPath(location) : String(location);
  if (path !== ':memory:' && path !== '') guardWrite(what, path.replace(/^file:(\/\/)?/, ''));
}

/** Node's own ways of writing a file that do not go through `fs`. */
export function guardNativeWriters(): void {
  intercept(process.getBuiltinModule('node:v8'), 'writeHeapSnapshot', (_v8, [file], write) => {
    guardWrite('v8.writeHeapSnapshot', file ?? 'Heap.heapsnapshot');
    return write();
  });
  intercept(nativeBinding('report'), 'writeReport', (_binding, [, , file], write) => {
    if (file !== 'stdout' && file !== 'stderr') guardWrite('process.report.writeReport', file ?? 'report.json');
    return write();
  });
  intercept(process.getBuiltinModule('node:v8'), 'setHeapSnapshotNearHeapLimit', (_v8, _args, set) => {
    guardWrite('v8.setHeapSnapshotNearHeapLimit', 'Heap.heapsnapshot');
    return set();
  });
  intercept(nativeBinding('trace_events').CategorySet.prototype, 'enable', (_categories, _args, enable) => {
    guardWrite('trace_events', 'node_trace.1.log');
    return enable();
  });
  interceptIfPresent(process.getBuiltinModule('node:module'), 'enableCompileCache', (_module, [given], enable) => {
    const folder =
      (given as { directory?: string } | undefined)?.directory ?? (typeof given === 'object' ? undefined : given);
    guardWrite('module.enableCompileCache', folder || process.env.NODE_COMPILE_CACHE || tmpdir());
    return enable();
  });
  if (process.versions.sqlite) guardSqlite();
}

function guardSqlite(): void {
  const sqlite = nativeBinding('sqlite');
  // Node 26.11 renamed the class.
  const name = 'Database' in sqlite ? 'Database' : 'DatabaseSync';
  const Database = sqlite[name];
  if (!Database) throw unsupportedNode('the binding sqlite has no class for a database');
  sqlite[name] = new Proxy(Database, {
    construct(_Database, args: [unknown, { readOnly?: boolean }?], newTarget) {
      if (!args[1]?.readOnly) guardDatabase('node:sqlite', args[0]);
      return Reflect.construct(Database, args, newTarget) as object;
    },
  });
  for (const method of ['exec', 'prepare']) {
    intercept(Database.prototype, method, (_database, [sql], run) => {
      // A name that is not a plain string could lead anywhere, so it counts as the root.
      for (const [, name = sep] of String(sql).matchAll(NAMES_A_FILE)) guardDatabase('node:sqlite', name);
      return run();
    });
  }
  interceptIfPresent(sqlite, 'backup', (_binding, [, location], backup) => {
    guardDatabase('sqlite.backup', location);
    return backup();
  });
}
