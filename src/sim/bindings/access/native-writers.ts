import { fileURLToPath } from 'node:url';
import { intercept, interceptIfPresent } from '../../host/replace.ts';
import { nativeBinding } from '../../node/bindings.ts';
import { unsupportedNode } from '../../node/unsupported.ts';
import { guardWrite } from './file-guard.ts';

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
  interceptIfPresent(sqlite, 'backup', (_binding, [, location], backup) => {
    guardDatabase('sqlite.backup', location);
    return backup();
  });
}
