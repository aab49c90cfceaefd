// Compares what `explain` lists for a script with what real Node does.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { root } from '../support.mjs';

/** Resolves whatever the exit code. */
export const node = (args, env = {}, timeout = 0) =>
  new Promise((resolve) =>
    execFile(
      process.execPath,
      args,
      { env: { ...process.env, ...env }, maxBuffer: 1 << 28, timeout },
      (error, stdout, stderr) => resolve({ stdout, stderr, exitCode: error?.code ?? 0 }),
    ),
  );

export async function explain(file, ...options) {
  const { stdout } = await node([join(root, 'dist/cli.cjs'), 'explain', '--json', ...options, file]);
  const result = JSON.parse(stdout);
  return { ...result, outputs: new Set(result.orders.map((order) => order.stdout.join('\n'))) };
}

async function realOutputs(file, runs, timeout) {
  const outputs = [];
  for (let run = 0; run < runs; run++)
    outputs.push((await node([file], { JITTER: 2 * (run % 2) }, timeout)).stdout.trimEnd());
  return outputs;
}

/**
 * `stalled` holds the outputs that the model gives only when it allows for a longer hold-up than usual, as a busy
 * machine causes. `missing` holds those that it does not give even then.
 */
export async function compare(file, runs, known) {
  const model = known ?? (await explain(file));
  // A throw can leave a socket open for good. Such a program prints nothing, in the model and for real.
  const timeout = model.outputs.has('') ? 500 : 30_000;
  const observed = [...new Set(await realOutputs(file, runs, timeout))];
  const unlisted = observed.filter((output) => !model.outputs.has(output));
  const wider = unlisted.length > 0 ? await explain(file, '--stall', '40', '--max-seconds', '30') : model;
  const missing = unlisted.filter((output) => !wider.outputs.has(output));
  return { model, observed, missing, stalled: unlisted.filter((output) => wider.outputs.has(output)) };
}
