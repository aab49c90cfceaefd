// Whether stalls inside published packages are charged to the line marked YOURS, under `run` and under `register`.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { printTable, root } from './support.mjs';
import { cli, folder, linesMarked, prepare, reportOn, scratch } from './verdict/support.mjs';

function verdictOn(name, mode) {
  const [program, file] = [join(folder, 'programs', name), join(scratch, `${name}.${mode}.ndjson`)];
  const watch = mode === 'run' ? [cli, 'run', '--json', file] : ['--require', join(root, 'dist/register.cjs')];
  const env = { ...process.env, ...(mode === 'register' && { LOOPSCOPE_JSON: file }) };
  spawnSync(process.execPath, [...watch, program], { cwd: scratch, env });
  const { causes } = reportOn(file);
  const own = causes.find(({ at }) => at?.file === program && linesMarked(program, 'YOURS').includes(at.line));
  const share = (own?.totalMs ?? 0) / (causes.reduce((total, { totalMs }) => total + totalMs, 0) || 1);
  return { share: `${Math.round(share * 100)}%`, lead: causes[0] };
}

if (prepare()) {
  const rows = readdirSync(join(folder, 'programs')).map((name) => {
    const [run, register] = ['run', 'register'].map((mode) => verdictOn(name, mode));
    return {
      Program: name,
      Package: run.lead?.package,
      Rule: run.lead?.rule,
      run: run.share,
      register: register.share,
    };
  });
  printTable('Share of the stalled time that is charged to the line', rows);
}
