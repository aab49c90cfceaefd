// Compares what `explain` lists for a script with what real Node does.
import { execFile } from 'node:child_process';

const outputOf = (file, env, timeout) =>
  new Promise((resolve) =>
    execFile(process.execPath, [file], { env: { ...process.env, ...env }, timeout }, (_, stdout) => resolve(stdout)),
  );

/** A throw can leave a socket open for good. Such a program prints nothing, in the model and for real. */
const NEVER_ENDS_MS = 4000;

/**
 * `stalled` holds the outputs that the model gives only when it allows for a longer hold-up than usual, as a busy
 * machine causes. `missing` holds those that it does not give even then, and `undecided` those not
 * reached before a search was cut short.
 */
export async function compareScript(searcher, program, file, runs) {
  const observed = new Set();
  for (let run = 0; run < runs && !observed.has(''); run++) {
    observed.add((await outputOf(file, { JITTER: 2 * (run % 2) }, NEVER_ENDS_MS)).trimEnd());
  }
  observed.delete('');
  const usual = await searcher.unlisted(program, [...observed], 4);
  const wider = usual.outputs.length > 0 ? await searcher.unlisted(program, usual.outputs, 200) : usual;
  return {
    observed: [...observed],
    stalled: usual.outputs.filter((output) => !wider.outputs.includes(output)),
    missing: wider.complete ? wider.outputs : [],
    undecided: wider.complete ? [] : wider.outputs,
  };
}
