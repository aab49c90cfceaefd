import { fileURLToPath } from 'node:url';
import { internalBinding } from '../../internals.ts';
import { intercept } from '../native.ts';
import { guardWrite } from './file-guard.ts';

type Constructor = new (...args: unknown[]) => object;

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
  intercept(internalBinding('report'), 'writeReport', (_binding, [, , file], write) => {
    if (file !== 'stdout' && file !== 'stderr') guardWrite('process.report.writeReport', file ?? 'report.json');
    return write();
  });
  if (!process.versions.sqlite) return;
  const sqlite = internalBinding<{ DatabaseSync: Constructor }>('sqlite');
  sqlite.DatabaseSync = new Proxy(sqlite.DatabaseSync, {
    construct(Database, args: [unknown, { readOnly?: boolean }?], newTarget) {
      if (!args[1]?.readOnly) guardDatabase('node:sqlite', args[0]);
      return Reflect.construct(Database, args, newTarget) as object;
    },
  });
  intercept(sqlite, 'backup', (_binding, [, location], backup) => (guardDatabase('sqlite.backup', location), backup()));
}
